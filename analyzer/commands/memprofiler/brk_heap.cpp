#include "analyzer/commands/memprofiler/brk_heap.h"

namespace mprofiler::analyzer {

void BrkHeap::count_gap(uint64_t size, int sign) {
  if (size == 0) return;
  gap_count_ += sign;
  const auto entry = gaps_.try_emplace(size).first;
  entry->second += sign;
  if (entry->second == 0) gaps_.erase(entry);
}

// With sign 1, the block splits the gap in which it lies; with -1 the parts join again.
void BrkHeap::count_gaps_around(Range block, uint64_t lower_end, Blocks::const_iterator higher, int sign) {
  used_ += sign * block.size();
  count_gap(block.start - lower_end, sign);
  if (higher == blocks_.end()) return;
  count_gap(higher->first - block.end, sign);
  count_gap(higher->first - lower_end, -sign);
}

BrkHeap::Blocks::iterator BrkHeap::erase(Blocks::iterator block) {
  count_gaps_around({block->first, block->second}, end_before(block), std::next(block), -1);
  return blocks_.erase(block);
}

void BrkHeap::allocate(Range block) {
  if (block.empty()) return;
  auto higher = blocks_.lower_bound(block.start);
  if (end_before(higher) > block.start) --higher;
  while (higher != blocks_.end() && higher->first < block.end) higher = erase(higher);
  count_gaps_around(block, end_before(higher), higher, 1);
  blocks_.emplace_hint(higher, block.start, block.end);
}

void BrkHeap::release(uint64_t start) {
  if (const auto block = blocks_.find(start); block != blocks_.end()) erase(block);
}

uint64_t BrkHeap::largest_gap() const {
  return std::max(minus_or_zero(break_, last_end()), gaps_.empty() ? 0 : gaps_.rbegin()->first);
}

RoundedRatios BrkHeap::ratios() const {
  const uint64_t free = total() - used_;
  if (free == 0) return {};
  const auto share = [](uint64_t part, uint64_t whole) {
    return static_cast<uint16_t>(
        to_count(static_cast<double>(part) * RoundedRatios::kOne / static_cast<double>(whole)));
  };
  return {share(free - largest_gap(), free), share(free, total())};
}

void BrkHeap::for_each_fragment(Range range, FunctionRef<void(Range, bool)> visit) const {
  const auto offer = [&](Range fragment, bool used) {
    if (!fragment.within(range).empty()) visit(fragment, used);
  };
  auto block = blocks_.upper_bound(range.start);
  if (block != blocks_.begin()) --block;
  uint64_t reached = end_before(block);
  for (; block != blocks_.end() && reached < range.end; ++block) {
    offer({reached, block->first}, false);
    offer({block->first, block->second}, true);
    reached = block->second;
  }
  if (block == blocks_.end()) offer({reached, break_}, false);
}

}  // namespace mprofiler::analyzer
