// Gives the waste of a heap to the sites that cause it. docs/ledger.md has the rules.
#pragma once

#include "analyzer/analysis/finding.h"
#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

struct Blame {
  std::vector<Finding> findings;  // largest first
  uint64_t unblamed = 0;          // waste that no finding names, such as the padding at a heap's top
  // The rest of the heap: live_data, not_purged, and the overhead as rounding and alignment; largest first.
  std::vector<Finding> holdings;
  // Each wasted byte once: by its most specific cause, else by the block that last lay there.
  Profile waste;
  // Where freed blocks of one size with a large alignment have left several holes in an arena: all but one of those.
  std::vector<Finding> aligned_holes;
  std::vector<StackWeight> taken;  // the resident bytes of live blocks, with their overhead
};

// The layout must be whole. `time` is that of the moment.
Blame assign_blame(const HeapLayout& heap, const Analysis& analysis, uint64_t time);
// The part of that which is about Python's own heap.
Blame blame_objects(const HeapLayout& heap, const Analysis& analysis, uint64_t time);

}  // namespace mprofiler::analyzer
