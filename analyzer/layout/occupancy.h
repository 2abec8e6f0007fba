// Measures the blocks and gaps of an address range. A gap is the space between the extents of live blocks.
// Where live blocks overlap, which only a faulty trace can cause, each ends where the next begins.
#pragma once

#include "analyzer/layout/block_map.h"

namespace mprofiler::analyzer {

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

// `pages` is aligned. Takes time by the page, not by the block. `large_gap` is called for at least every gap that
// holds a whole page.
Occupancy measure_occupancy(
    const BlockMap& blocks, Range pages, FunctionRef<void(Range)> large_gap = [](Range) {});

// Each live block that reaches into `range`, with the part of its extent that does, ascending and without overlaps.
void for_each_extent(const BlockMap& blocks, Range range, FunctionRef<void(const Block&, Range)> visit);

// The end of the highest live block that starts in `range`, or range.start.
uint64_t top_of_live(const BlockMap& blocks, Range range);

}  // namespace mprofiler::analyzer
