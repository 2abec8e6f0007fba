#include "analyzer/replay/live_blocks.h"

namespace mprofiler::analyzer {

void LiveBlocks::change_pool(const Event& event, std::vector<Block>& released) {
  BlockMap& pool = pools_.write()[event.usable];
  if (event.kind == EventKind::pool_allocate) {
    pool.insert(block_from(event), released);
  } else {
    pool.erase({event.address, event.address + 1}, released);
  }
  pool_blocks_ += (event.kind == EventKind::pool_allocate ? 1 : 0) - released.size();
}

Range LiveBlocks::change_mappings(const Event& event, std::vector<Block>& released) {
  // The kernel maps and unmaps whole pages, whatever length it is given.
  const uint64_t end = event.address + event.size;
  const Range range{event.address, event.call == Call::sbrk ? end : page_ceil(end)};
  if (event.size == 0) return {};

  const Block* lower = mappings_.before(range.start);
  mappings_.erase({lower != nullptr && lower->end() > range.start ? lower->address : range.start, range.end}, released);
  std::vector<Block> none;
  for (Block& piece : released) {
    const Range whole{piece.address, piece.end()};
    const auto resize = [&](Range part) {
      piece.address = part.start;
      piece.usable = part.size();
    };
    for (const Range kept : {Range{whole.start, range.start}, Range{range.end, whole.end}}) {
      resize(kept);
      if (!kept.empty()) mappings_.insert(piece, none);
    }
    resize(whole.within(range));
  }
  if (event.kind == EventKind::map) mappings_.insert(block_from(event), none);
  return range;
}

}  // namespace mprofiler::analyzer
