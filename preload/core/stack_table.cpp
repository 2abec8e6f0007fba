#include "preload/core/stack_table.h"

namespace mprofiler::preload {

void StackTable::clear() {
  unmap(mapping());
  hashes_ = first_hashes_;
  mask_ = kFirstSlots - 1;
  used_ = 0;
  for (uint64_t& hash : first_hashes_) hash = 0;
}

// The tracer knows stacks by their slots, so they cannot move. Those still in use are simply sent again.
void StackTable::start_over_larger() {
  const uint32_t wanted = (mask_ + 1) * 8;
  const uint32_t slots = wanted < ring::kMaxStackSlots ? wanted : ring::kMaxStackSlots;
  clear();
  if (void* memory = map_memory(slots * sizeof(uint64_t))) {
    hashes_ = static_cast<uint64_t*>(memory);
    mask_ = slots - 1;
  }
}

uint32_t StackTable::add(uint64_t hash, uint32_t index, StackWalker& walker, RingWriter& ring) {
  if (used_ > mask_ / 2) {
    start_over_larger();
    index = hash >> 32 & mask_;
  }
  hashes_[index] = hash;
  ++used_;
  if (was_probe_refused()) process.header.load()->has_short_stacks = 1;

  uint32_t sent = walker.take_unchanged_depth();
  do {
    const uint32_t rest = walker.depth() - sent;
    const uint32_t count = rest < ring::kMaxFramesPerRecord ? rest : ring::kMaxFramesPerRecord;
    ring.write_words(ring::Type::frames, 1 + count,
                     [&](uint32_t word) { return word == 0 ? sent : walker.return_address(sent + word - 1); });
    sent += count;
  } while (sent < walker.depth());
  ring.write(ring::Type::stack, {index + 1});
  return index + 1;
}

}  // namespace mprofiler::preload
