// The heap's totals, the counters and the probes of a trace on one clock.
#pragma once

#include "analyzer/analysis/profile.h"
#include "analyzer/analysis/timeline/lane.h"

namespace mprofiler::analyzer {

struct TimelineMark {
  std::string name;
  double time = 0;
};

// How one lane moves with another.
struct Correlation {
  size_t lane = 0;
  double of_values = 0;              // Pearson's r
  std::optional<double> of_changes;  // the same from each stretch to the next, which a shared trend does not raise
  size_t stretches = 0;
};

// With fewer, a coefficient says nothing.
constexpr size_t kFewestStretches = 5;

struct Ranking {
  size_t lane = 0;
  std::vector<Correlation> correlations;  // the strongest first
  size_t stretches = 0;                   // in which the lane has values
};

struct Timeline {
  TimeSpan span;
  std::vector<Lane> lanes;
  std::vector<TimelineMark> marks;
  std::vector<Ranking> rankings;
};

// Replays the trace if it has allocations and `with_heap` is set. With a pid in the scope, that process's lanes replace
// the sums of the same name.
Timeline build_timeline(Analysis& analysis, const Scope& scope, bool with_heap);

// Against every other lane of the trace that changes.
Ranking rank_by_correlation(const Timeline& timeline, size_t lane);

}  // namespace mprofiler::analyzer
