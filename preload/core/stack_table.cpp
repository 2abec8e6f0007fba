#include "preload/core/stack_table.h"

namespace mprofiler::preload {

void StackTable::clear() {
  unmap(mapping());
  hashes_ = first_hashes_;
  mask_ = kFirstSlots - 1;
  used_ = 0;
  shortcuts_.forget_slots();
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

uint32_t StackTable::add_walked(uint64_t hash, StackWalker& walker, RingWriter& ring) {
  return add(hash, walker.take_unchanged_depth(), walker.depth(), ring,
             [&](uint32_t index) { return walker.return_address(index); });
}

uint32_t StackTable::name_sent_stack(uint64_t hash, RingWriter& ring) {
  if (used_ > mask_ / 2) start_over_larger();
  const uint32_t index = index_for(hash);
  hashes_[index] = hash;
  ++used_;
  if (was_probe_refused()) process.header.load()->has_short_stacks = 1;
  ring.write(ring::Type::stack, {index + 1});
  return index + 1;
}

}  // namespace mprofiler::preload
