// Everything that explains the memory of the recorded processes at one moment. docs/service.md has the rules.
#pragma once

#include "analyzer/analysis/service_memory.h"
#include "analyzer/analysis/snapshot.h"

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

enum class Whose : uint8_t {
  service,
  process,
  process_alone,  // not compared with the process that it was forked from, so no page counts as copied
};

// `heap` is that of the moment's process, whole or not. `snapshot` is of the same heap, or null. With it the heap need
// not be blamed again, and its growth is passed on. Other processes are replayed as needed.
Explanation explain_memory(Analysis& analysis, const Moment& moment, const HeapLayout& heap, const Snapshot* snapshot,
                           Whose whose);
Explanation explain_memory(Analysis& analysis, const Moment& moment, Whose whose);

// Where the memory of all processes was largest. Empty unless far more lies outside one process's anonymous memory
// there than at `usual`, which would hide that. With Whose::service, the result may be a moment of another process.
std::optional<Moment> moment_of_larger_service(Analysis& analysis, const Moment& usual, Whose whose);
// Where the largest process, or the largest with `pid`, had its largest RSS, unless the function above knows better.
Moment fullest_moment(Analysis& analysis, std::optional<uint32_t> pid);

}  // namespace mprofiler::analyzer
