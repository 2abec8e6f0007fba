// Picks the block that best shows each finding, for the heap map's close-up.
#pragma once

#include "analyzer/analysis/snapshot.h"

namespace mprofiler::analyzer {

// One block for each site of the first `most` findings that has any, in their order: the one above the largest gap if
// it blocks trimming, and otherwise one amid many small gaps. A block that the allocator caches counts only in the
// first case.
std::vector<Block> example_blocks(const HeapLayout& heap, const Snapshot& snapshot, const Sites& sites, size_t most);

}  // namespace mprofiler::analyzer
