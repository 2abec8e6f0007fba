// Everything that explains the memory of the recorded processes at one moment. docs/service.md has the rules.
#pragma once

#include "analyzer/analysis/snapshot.h"
#include "analyzer/replay/service_moment.h"

namespace mprofiler::analyzer {

struct Explanation {
  std::optional<ServiceMemory> memory;  // a core has none, nor has a trace of an earlier release
  std::vector<Finding> findings;        // largest first
  uint64_t unexplained = 0;
  Profile resident, shared;  // each byte once
  bool is_of_one_process = true;
  bool stacks_are_estimated = false;

  // What the findings and `unexplained` add up to, without overlaps.
  uint64_t bytes() const { return resident.total + unexplained; }
};

// `heap` is that of the moment's process, whole or not. `snapshot` is of the same heap, or null. With it the heap need
// not be blamed again, and its growth is passed on. Other processes are replayed as needed.
Explanation explain_memory(Analysis& analysis, const Moment& moment, const HeapLayout& heap, const Snapshot* snapshot,
                           Whose whose);
Explanation explain_memory(Analysis& analysis, const Moment& moment, Whose whose);

}  // namespace mprofiler::analyzer
