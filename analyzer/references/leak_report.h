// All that the references of a trace say of one process. docs/leaks.md has the rules.
#pragma once

#include "analyzer/references/holders.h"
#include "analyzer/references/scans.h"
#include "analyzer/references/unreachable.h"

namespace mprofiler::analyzer {

struct TypeTotal {
  std::string name;
  uint64_t blocks = 0, bytes = 0;
  uint64_t leaked_bytes = 0;  // within `bytes`
};

struct LeakReport {
  Scan scan;           // of the holders and types
  Scan scan_of_leaks;  // the same, or the last
  Leaks leaks;
  uint64_t reachable_bytes = 0, reachable_blocks = 0;
  std::vector<Holder> holders;            // largest first
  std::vector<TypeTotal> types;           // likewise
  std::optional<Scan> growth_since;       // if there is an earlier scan
  std::optional<uint64_t> leaked_before;  // there
  std::optional<uint64_t> leaked_at_end;  // if the last scan is later
  std::vector<std::string> problems;      // why blocks may only seem to be unreachable
};

struct LeakRequest {
  Moment moment;
  // Otherwise a mark or the exit is preferred to a periodic scan that is nearer.
  bool is_exact = false;
  bool wants_steps = true;
  bool wants_growth = true;
};

// Throws Unsupported if the moment's process has no references.
LeakReport report_leaks(Analysis& analysis, const LeakRequest& request);

// The largest process that has references, or the largest image of `pid` that has. Throws Unsupported.
ProcessId largest_scanned_process(Analysis& analysis, std::optional<uint32_t> pid);

struct LeakedStacks {
  std::vector<std::pair<StackId, uint64_t>> bytes;
  uint64_t suppressed_bytes = 0;
  std::vector<std::string> problems;
  std::vector<Scan> scans;
  bool are_estimated = false;  // the stacks, of a sampled trace
  bool misses_moment = false;  // the scan is of another, or the largest process was not scanned at its end
};

// At the scan nearest to `moment`. Without one, over the last scans of all processes or of those with `pid`, where a
// block counts for the process that allocated it. Throws Unsupported.
LeakedStacks leaked_stacks(Analysis& analysis, const std::optional<Moment>& moment, std::optional<uint32_t> pid);

}  // namespace mprofiler::analyzer
