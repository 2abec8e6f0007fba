// Ranks candidates by the RSS that one process has under each.
#pragma once

#include "analyzer/whatif/runner.h"

namespace mprofiler::analyzer::whatif {

struct Request {
  Moment moment;
  std::vector<Candidate> candidates;
  std::vector<std::string> pools;     // each is tried under the baseline
  bool adds_usual = true;             // and pools for the most blamed sites
  std::optional<Candidate> baseline;  // in place of the allocator that the trace names
  RunOptions run;
};

// The replay of the recorded allocator against the recording.
struct Fidelity {
  int64_t error = 0;  // at the moment
  uint64_t samples = 0;
  uint64_t mean_error = 0;  // over those residency samples, without sign
};

struct Comparison {
  Moment moment;
  std::string moment_name;
  std::string libc_version;  // of the replay
  bool keeps_pace = false;
  uint64_t calls = 0, threads = 0, duration = 0;
  std::vector<RecordedPoint> points;
  RecordedPoint recorded;  // at the moment
  std::optional<Fidelity> fidelity;
  std::vector<Outcome> outcomes;  // the least RSS at the moment first, and failures last
  std::vector<std::string> notes;

  // Null unless it was replayed to its end.
  const Outcome* baseline() const;
};

// Throws Unsupported if the trace lacks any call, and Error if a named pool takes no allocation.
Comparison compare(Analysis& analysis, const Request& request);

}  // namespace mprofiler::analyzer::whatif
