// Which events and which part of the heap go into the files of each peak.
#pragma once

#include "analyzer/commands/memprofiler/json_shapes.h"

namespace mprofiler::analyzer {

struct PeakSettings {
  uint64_t window = 0;  // nanoseconds
  uint64_t events_after = 0;
  bool before_layout = false;
  bool focus = false;
  uint64_t focus_events = 0, focus_context = 0, focus_output_events = 0;
  uint64_t output_limit = 0;  // bytes, over all peaks
};

struct PeakPlan {
  uint64_t time = 0;
  EventSelection events;  // the layouts are those at the two ends of its indexes
};

// The highest peaks whose files fit the output limit by estimate, and always the highest of all. Ascending in time.
std::vector<PeakPlan> plan_peaks(const BrkRun& run, const PeakSettings& settings, uint64_t bytes_per_event);

}  // namespace mprofiler::analyzer
