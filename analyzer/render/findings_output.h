// The ranked list of findings, as text and as JSON.
#pragma once

#include "analyzer/analysis/summary.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

// `snapshot` is that of the process that is looked at, or null.
Json json_of(const Finding& finding, const Snapshot* snapshot, const Analysis& analysis);
// The members `memory`, `findings` and `unexplained`.
Json json_of(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis, size_t top);

struct CausesWanted {
  size_t top = 0, frames = 0;
  bool small_waste = true;      // false lists waste only where it is as notable as other causes must be
  size_t explained = SIZE_MAX;  // how many get a remedy
  bool with_evidence = true;
};

// The findings that are worth a reader's time, apart from live data.
std::string causes_text(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis,
                        const CausesWanted& wanted);
std::string live_data_text(const Explanation& explanation, const Analysis& analysis, size_t top);

}  // namespace mprofiler::analyzer
