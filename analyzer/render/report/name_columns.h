#pragma once

#include "analyzer/render/report/part.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

// Adds the names of sites and threads, and the frames of stacks, until about `allowance` bytes are spent before
// compression. It takes from the lists in turn, so that each keeps its most important. True if nothing is left out.
bool add_name_columns(Part& part, const Analysis& analysis, const std::vector<const UsedIds*>& lists,
                      uint64_t allowance);

}  // namespace mprofiler::analyzer
