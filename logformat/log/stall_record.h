// Its kind and field numbers are part of the file format.
#pragma once

#include "logformat/log/records.h"

namespace mprofiler::logformat {

// A thread of the process waited for the recorder between these times: for room in its ring, or for an answer. Short
// waits have no record, and those of several threads may overlap.
struct Stall {
  static constexpr uint16_t kKind = 68;
  ProcessId process{};
  uint64_t start = 0, end = 0;
  MPROFILER_FIELDS(1, self.process, 2, self.start, 3, self.end)
};

}  // namespace mprofiler::logformat
