// MemProfiler's analyzer flags. Bad values throw Error.
#pragma once

#include <set>

#include "analyzer/commands/memprofiler/peak_plan.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

void add_memprofiler_flags(OptionTable& options);

// The flags that take values.
struct MemProfilerSettings {
  explicit MemProfilerSettings(const Arguments& arguments);

  // Those of --timestamps and --snapshot-interval, in a recording of this length.
  std::set<uint64_t> snapshot_times(uint64_t duration) const;

  uint64_t detection_window = 0;
  size_t stack_depth = 0;
  PeakSettings peaks;
  std::set<uint64_t> timestamps;
  uint64_t snapshot_interval = 0;
};

}  // namespace mprofiler::analyzer
