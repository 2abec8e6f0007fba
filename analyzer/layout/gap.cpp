#include "analyzer/layout/gap.h"

namespace mprofiler::analyzer {

Gap::Gap(const HeapLayout& heap, Range addresses, const Block* below, const Block* above)
    : blocks(&heap.blocks), range(addresses) {
  resident = range.empty() ? 0 : heap.resident.bytes_in(range);
  if (resident == 0) return;
  blocks = &heap.blocks_at(range.start);
  retained = heap.resident.bytes_in(range.whole_pages());
  if (below != nullptr && above != nullptr &&
      block_tree::start_of_page(below->address) == block_tree::start_of_page(above->address)) {
    for (++below; below != above && below->address < range.start;) ++below;
    while (above != below && above[-1].address >= range.end) --above;
    entries_.emplace(below, above);
  }
  scan([&](const Block& block, uint64_t bytes) {
    occupied += bytes;
    last_freed = std::max(last_freed, block.freed_at);
    highest = &block;
    if (block.state == Block::State::cached) highest_cached = &block;
  });
}

}  // namespace mprofiler::analyzer
