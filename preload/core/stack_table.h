// The stacks that one ring has already been sent, so that an event carries only a slot number.
// A stack is known by its 64-bit hash: among a million stacks, the chance of any mix-up is 3 in 100 million.
#pragma once

#include "preload/core/ring_writer.h"
#include "preload/unwind/stack_walker.h"

namespace mprofiler::preload {

// Starts as zeroed memory; call clear() first.
class StackTable {
 public:
  void clear();
  // Empty while the table is small.
  AddressRange mapping() const {
    return hashes_ != first_hashes_ ? mapping_of(hashes_, (mask_ + 1) * sizeof(uint64_t)) : AddressRange{};
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&hashes_[hash >> 32 & mask_]); }

  // `hash` is that of the walker's current stack.
  uint32_t slot_of(uint64_t hash, StackWalker& walker, RingWriter& ring) {
    hash |= 1;
    for (uint32_t index = hash >> 32 & mask_;; index = (index + 1) & mask_) {
      if (hashes_[index] == hash) return index + 1;
      if (hashes_[index] == 0) return add(hash, index, walker, ring);
    }
  }

 private:
  static constexpr uint32_t kFirstSlots = 512;

  uint32_t add(uint64_t hash, uint32_t index, StackWalker& walker, RingWriter& ring);
  void start_over_larger();

  uint64_t* hashes_;
  uint32_t mask_;
  uint32_t used_;
  uint64_t first_hashes_[kFirstSlots];
};

}  // namespace mprofiler::preload
