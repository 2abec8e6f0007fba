// What has been worked out about the blocks that start in one leaf of a BlockMap, which spans 64 pages. It is kept
// until the leaf changes, and copies of the map share it. Most of a large heap is the same at the next moment and in a
// forked child, so that a look at it then takes time by the leaf and not by the block.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/layout/block.h"

namespace mprofiler::analyzer {

// Consecutive live blocks, summed up without the last, which may reach far. As in Occupancy.
struct BlockSpan {
  const Block *first = nullptr, *last = nullptr;  // null if there is none
  uint64_t blocks = 0;                            // with the last
  uint64_t requested = 0, free = 0, gaps = 0, largest_gap = 0;
};

// Live blocks without a gap, on pages that have no free byte. None is mapped or aligned specially.
struct SolidRun {
  // Those of one stack.
  struct Share {
    const Block* first = nullptr;
    Block as_one;                // the first, but with the usable size of all
    uint64_t blocks_before = 0;  // in the run, before the first
    uint64_t blocks = 0, requested = 0, extents = 0;
    double sum_of_times = 0;
  };

  Range range;  // of their extents; empty if the leaf has no such run
  uint64_t blocks = 0, latest_time = 0;
  std::vector<Share> shares;  // in the order of their first blocks
};

struct LeafNotes {
  uint64_t serial = 0;  // no other notes have the same
  uint64_t pages = 0;   // in which an entry starts
  // occupancy.cpp fills these in,
  std::optional<BlockSpan> span;
  std::vector<Range> large_gaps;  // within the span, with a whole page
  // and solid_run.cpp this.
  std::optional<SolidRun> solid_run;
};

}  // namespace mprofiler::analyzer
