#include "analyzer/layout/gap.h"

namespace mprofiler::analyzer {

Gap::Gap(const HeapLayout& heap, Range addresses) : blocks(&heap.blocks), range(addresses) {
  resident = range.empty() ? 0 : heap.resident.bytes_in(range);
  if (resident == 0) return;
  blocks = &heap.blocks_at(range.start);
  retained = heap.resident.bytes_in(range.whole_pages());
  scan([&](const Block& block, uint64_t bytes) {
    occupied += bytes;
    last_freed = std::max(last_freed, block.freed_at);
    highest = &block;
    if (block.state == Block::State::cached) highest_cached = &block;
  });
}

void Gap::scan(FunctionRef<void(const Block&, uint64_t)> visit) const {
  const Block* pending = nullptr;
  const auto close_pending = [&](uint64_t limit) {
    if (pending == nullptr) return;
    if (const Range part = pending->extent().within({range.start, limit}); !part.empty()) visit(*pending, part.size());
  };
  blocks->for_each_page(range, [&](std::span<const Block> page) {
    for (const Block& block : page) {
      if (block.live()) continue;
      close_pending(block.extent().start);
      pending = &block;
    }
  });
  close_pending(range.end);
}

}  // namespace mprofiler::analyzer
