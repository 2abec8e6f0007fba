// The stacks that one ring has already been sent, so that an event carries only a slot number.
// A stack is known by its 64-bit hash: among a million stacks, the chance of any mix-up is 3 in 100 million.
#pragma once

#include "preload/core/ring_writer.h"
#include "preload/unwind/stack_shortcuts.h"

namespace mprofiler::preload {

// Starts as zeroed memory; call clear() first.
class StackTable {
 public:
  void clear();
  // Empty while the table is small.
  AddressRange mapping() const {
    return hashes_ != first_hashes_ ? mapping_of(hashes_, (mask_ + 1) * sizeof(uint64_t)) : AddressRange{};
  }

  StackShortcuts& shortcuts() { return shortcuts_; }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&hashes_[hash >> 32 & mask_]); }

  // `hash` is that of the walker's current stack.
  uint32_t slot_of(uint64_t hash, StackWalker& walker, RingWriter& ring) {
    hash |= 1;
    for (uint32_t index = hash >> 32 & mask_;; index = (index + 1) & mask_) {
      if (hashes_[index] == hash) return index + 1;
      if (hashes_[index] == 0) return add_walked(hash, walker, ring);
    }
  }

  bool has(uint64_t hash) const { return hashes_[index_for(hash | 1)] != 0; }

  // Sends a stack that the table lacks, and returns its slot. Its first `kept` frames, from the outermost, are those of
  // the stack that was sent last, and frame(index) gives the others.
  template <class Frame>
  uint32_t add(uint64_t hash, uint32_t kept, uint32_t depth, RingWriter& ring, const Frame& frame) {
    do {
      const uint32_t count = depth - kept < ring::kMaxFramesPerRecord ? depth - kept : ring::kMaxFramesPerRecord;
      ring.write_words(ring::Type::frames, 1 + count,
                       [&](uint32_t word) { return word == 0 ? kept : frame(kept + word - 1); });
      kept += count;
    } while (kept < depth);
    return name_sent_stack(hash | 1, ring);
  }

 private:
  static constexpr uint32_t kFirstSlots = 512;

  // Where the hash is, or would go.
  uint32_t index_for(uint64_t hash) const {
    uint32_t index = hash >> 32 & mask_;
    while (hashes_[index] != hash && hashes_[index] != 0) index = (index + 1) & mask_;
    return index;
  }
  uint32_t add_walked(uint64_t hash, StackWalker& walker, RingWriter& ring);
  uint32_t name_sent_stack(uint64_t hash, RingWriter& ring);
  void start_over_larger();

  uint64_t* hashes_;
  uint32_t mask_;
  uint32_t used_;
  uint64_t first_hashes_[kFirstSlots];
  StackShortcuts shortcuts_;
};

}  // namespace mprofiler::preload
