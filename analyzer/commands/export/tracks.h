// Every number of a trace that changes over time, for the exports that hold a timeline: each process's heap, ledger
// and ratios, then the counters and probes. Figures that the trace cannot support are left out.
#pragma once

#include "analyzer/commands/export/format.h"

namespace mprofiler::analyzer {

// The views are printable, and valid during the call.
struct TrackPoint {
  uint32_t pid = 0;  // 0 for the whole recording or the machine
  std::string_view source, name, unit;
  bool cumulative = false;
  uint64_t time = 0;
  double value = 0;  // finite
};

// Within the job's pid and span. The points of one track ascend in time. Counters are streamed.
void for_each_track_point(const Export& job, FunctionRef<void(const TrackPoint&)> visit);

// Those within the job's span.
std::vector<logformat::Mark> marks_of(const Export& job);

// Without an exponent if it is whole.
std::string number_text(double value);

}  // namespace mprofiler::analyzer
