// Everything that the page shows of one moment: ledger, findings, profiles, the events around it and the heap map.
#pragma once

#include "analyzer/render/report/cell_memory.h"
#include "analyzer/render/report/part.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct MomentDetail {
  uint64_t events_before = 0, events_after = 0;
  uint64_t stacks = 0;  // of each profile
  uint64_t cells = 0;
  std::vector<uint64_t> blocks;  // one version of the map for each, ascending
  bool of_service = false;       // the findings cover all processes, which takes a replay of the others
};

struct MomentRequest {
  Moment moment;  // its time is looked up
  MomentDetail detail;
};

struct MomentParts {
  Part facts;
  std::vector<Part> maps;  // none without a layout; the versions end with the first that has all blocks
};

// Calls `take(index, parts)` for each request, in the order of the trace. `earlier_cells` saves time over several
// calls.
void capture_moments(Analysis& analysis, const std::vector<MomentRequest>& requests,
                     FunctionRef<void(size_t, MomentParts)> take, CellMemory* earlier_cells = nullptr);

}  // namespace mprofiler::analyzer
