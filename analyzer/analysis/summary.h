// The main facts of a whole trace.
#pragma once

#include "analyzer/analysis/explanation.h"
#include "analyzer/references/leak_report.h"

namespace mprofiler::analyzer {

// The total of a perf counter over the recording.
struct CounterTotal {
  std::string name, unit;
  std::optional<double> value;
  std::string unavailable;  // why there is no value
};

// Below this, waste and growth are what any process has.
constexpr uint64_t kNotable = kMiB;

struct Summary {
  struct WastefulMoment {
    std::string name;  // as a moment
    uint64_t waste = 0;
  };

  Totals totals;
  std::optional<uint64_t> temporary_allocations;  // unknown in a sampled trace
  uint64_t threads = 0;
  uint64_t suppressed_bytes = 0;  // known leaks, which are not in totals.unfreed_bytes
  uint64_t worst_waste = 0;       // of the largest process
  std::optional<Snapshot> snapshot;
  bool is_sustained = true;                 // the snapshot's moment; otherwise the user chose it
  Explanation explanation;                  // of the same moment; also without a snapshot
  std::optional<ServiceMemory> far_larger;  // the largest total, if that of the explanation is less than half of it
  std::string why_no_snapshot;
  std::optional<WastefulMoment> far_worse;                // if the process has far more waste at another moment
  bool live_data_grew = false;                            // and that, rather than waste, explains the size
  uint64_t peak_rss_anon = 0;                             // the largest sample of the largest process
  std::vector<SiteWeight> by_peak, by_unfreed, by_calls;  // the top few of each
  std::optional<LeakReport> leaks;                        // if the trace has references
  std::vector<CounterTotal> counters;
  std::vector<ReadMoment> inspected;  // of an inspection: every process, the largest first
};

// `companions` watch the same pass over the trace.
Summary summarize(Analysis& analysis, std::optional<uint32_t> pid = std::nullopt,
                  std::vector<Observer*> companions = {}, const MomentSpec& at = {MomentSpec::Kind::sustained});

std::vector<CounterTotal> total_counters(const Trace& trace);

}  // namespace mprofiler::analyzer
