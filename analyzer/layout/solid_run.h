#pragma once

#include "analyzer/layout/block_map.h"

namespace mprofiler::analyzer {

// Goes through `range` in ascending order. It offers each solid run to `take`, and gives `visit_rest` the parts between
// them and the runs that were not taken. No extent crosses the end of a run, and a live block adjoins each end.
void split_at_solid_runs(const BlockMap& blocks, Range range, FunctionRef<void(Range)> visit_rest,
                         FunctionRef<bool(const SolidRun&)> take);

}  // namespace mprofiler::analyzer
