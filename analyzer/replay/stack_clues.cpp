#include "analyzer/replay/stack_clues.h"

namespace mprofiler::analyzer {

bool has_unrecorded_past(const Trace& trace, ProcessId process) {
  using Origin = logformat::Process::Origin;
  // A sampled child starts with no blocks, since its releases of those that it inherits are not recorded.
  while (trace.process(process).origin == Origin::fork && !trace.quality().sampled)
    process = trace.process(process).parent;
  return trace.process(process).origin != Origin::exec;
}

void StackClues::on_extra_event(const Event& event, uint64_t index) {
  std::vector<Block> ended;
  if (event.kind == EventKind::extra_release) {
    if (kAllAddresses.contains(event.address)) extras_.erase({event.address, event.address + 1}, ended);
    if (!ended.empty()) on_release(ended.front(), event, index);
    return;
  }
  // A thread learns of a wider spacing only at its next sample, so narrower ones can still follow.
  if (spacings_.empty() || spacings_.back().log2 < event.alignment_log2) {
    spacings_.push_back({.since = event.time, .log2 = event.alignment_log2});
  }
  Event allocation = event;
  allocation.kind = EventKind::allocate;
  allocation.alignment_log2 = 0;
  extras_.insert(block_from(allocation), ended);
}

void StackClues::on_release(const Block& block, const Event& event, uint64_t index) {
  last_freed_ = block;
  last_freed_at_ = index;
  std::vector<Block>& ring = freed_.write();
  if (ring.size() < kMostFreed) ring.emplace_back();
  Block& freed = ring[releases_++ % kMostFreed] = block;
  freed.state = Block::State::freed;
  freed.freed_at = index;
  freed.lifetime = static_cast<float>(minus_or_zero(event.time, block.time));
  freed.call = event.call;
}

// Blocks from before the recording can only become fewer, so the first reading bounds them.
void StackClues::on_late_reading(const Reading& reading) {
  if (!earlier_blocks_->empty()) return;
  for (const logformat::BlockKind& kind : reading.record.kinds) {
    if (kind.state != logformat::BlockKind::State::in_use) continue;
    earlier_blocks_.write()[logformat::size_class_of(kind.usable)] += kind.blocks;
  }
}

std::vector<Block> StackClues::freed() const {
  std::vector<Block> blocks;
  blocks.reserve(freed_->size());
  for (uint64_t back = 1; back <= freed_->size(); ++back) blocks.push_back((*freed_)[(releases_ - back) % kMostFreed]);
  return blocks;
}

double StackClues::extra_rate_at(uint64_t time) const {
  if (spacings_.empty()) return 0;
  const auto later = std::ranges::upper_bound(spacings_.begin() + 1, spacings_.end(), time, {}, &Spacing::since);
  return std::ldexp(1, -static_cast<int>(std::prev(later)->log2));
}

uint64_t StackClues::earlier_blocks(uint64_t size_class) const {
  const auto found = earlier_blocks_->find(size_class);
  return found != earlier_blocks_->end() ? found->second : 0;
}

}  // namespace mprofiler::analyzer
