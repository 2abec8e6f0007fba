// Gives each sampled page fault to the stack that allocated the page.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

struct FaultShare {
  StackId faulting = StackId::none;
  std::optional<StackId> allocating;  // of the heap block or direct mapping; empty for stacks, code, data...
  uint64_t faults = 0;
};

// Each pair of stacks once. Replays the trace if it has allocations. Throws Unsupported if it has no fault samples.
std::vector<FaultShare> attribute_faults(Analysis& analysis, const Scope& scope);

}  // namespace mprofiler::analyzer
