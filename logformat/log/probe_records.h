// Records of counters, probes and stack samples, besides those in records.h.
#pragma once

#include "logformat/log/records.h"

namespace mprofiler::logformat {

// What a series' values leave out or estimate. The last one for a series counts.
struct SeriesNote {
  static constexpr uint16_t kKind = 32;
  uint32_t series = 0;
  std::string text;
  MPROFILER_FIELDS(1, self.series, 2, self.text)
};

// A sampled process called exec. Its Process record starts later, once the loader has run.
struct Exec {
  static constexpr uint16_t kKind = 33;
  uint32_t pid = 0;
  uint64_t time = 0;
  MPROFILER_FIELDS(1, self.pid, 2, self.time)
};

}  // namespace mprofiler::logformat
