// After a fork, two processes share their anonymous pages until one of them writes.
#pragma once

#include "analyzer/analysis/finding_list.h"
#include "analyzer/replay/service_memory.h"

namespace mprofiler::analyzer {

struct ForkSide {
  HeapLayout heap;
  RangeSet shared;  // the pages that another process maps too
};

// The pages of `child` that are the very pages of `relative`.
RangeSet pages_still_shared(const ForkSide& child, const ForkSide& relative);

// Credits the pages that both have a copy of to the blocks and mappings on them, and returns those pages.
// `family_size` counts the relative and all that name it.
RangeSet claim_copied_pages(const ForkSide& child, const ProcessShare& share, const ForkSide& relative,
                            uint64_t family_size, FindingList& findings);

}  // namespace mprofiler::analyzer
