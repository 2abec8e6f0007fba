// Measures the blocks and gaps of an address range. A gap is the space between the extents of live blocks.
// Where live blocks overlap, which only a faulty trace can cause, each ends where the next begins.
#pragma once

#include "analyzer/layout/block_map.h"

namespace mprofiler::analyzer {

// A block that starts this far behind a range can have its header in it.
constexpr uint64_t kLargestHeader = 16;

// used + free is the size of the range.
struct Occupancy {
  uint64_t blocks = 0;     // that start in the range
  uint64_t requested = 0;  // within `used`
  uint64_t used = 0;
  uint64_t free = 0;
  uint64_t free_in_whole_pages = 0;  // within `free`
  uint64_t gaps = 0;
  uint64_t largest_gap = 0;
  uint64_t pages_visited = 0;  // what measuring cost
};

// `pages` is aligned. Takes time by the page that has changed since the last look. `large_gap` is called for at least
// every gap that holds a whole page.
Occupancy measure_occupancy(
    const BlockMap& blocks, Range pages, FunctionRef<void(Range)> large_gap = [](Range) {});

// Of the blocks that start in a leaf, as BlockMap::for_each_leaf gives it.
const BlockSpan& span_of_leaf(const BlockMap& blocks, Range leaf, LeafNotes& notes);

// The live block that starts below `address` and covers it, or null.
const Block* live_block_reaching(const BlockMap& blocks, uint64_t address);

// Each live block that reaches into `range`, with the part of its extent that does, ascending and without overlaps.
template <class Visit>
void for_each_extent(const BlockMap& blocks, Range range, const Visit& visit) {
  const Block* pending = live_block_reaching(blocks, range.start);
  uint64_t covered = range.start;
  const auto close_pending = [&](uint64_t limit) {
    if (pending == nullptr) return;
    const Range part = pending->extent().within({covered, std::min(limit, range.end)});
    if (part.empty()) return;
    visit(*pending, part);
    covered = part.end;
  };
  blocks.for_each_live({range.start, range.end + kLargestHeader}, [&](const Block& block) {
    close_pending(block.extent().start);
    pending = &block;
  });
  close_pending(range.end);
}

// The end of the highest live block that starts in `range`, or range.start.
uint64_t top_of_live(const BlockMap& blocks, Range range);

}  // namespace mprofiler::analyzer
