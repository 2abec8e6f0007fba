// When one thread left and got a CPU, from perf's switch records. They need no privilege up to
// kernel.perf_event_paranoid = 2.
#pragma once

#include <sys/types.h>

#include "tracer/sources/perf/perf_ring.h"

namespace mprofiler::tracer {

struct Switch {
  enum class Type { in, to_sleep, preempted, lost };
  Type type = Type::in;
  uint64_t time = 0;  // CLOCK_MONOTONIC
};

class SwitchRecords {
 public:
  // Empty if the kernel refuses.
  static std::optional<SwitchRecords> open(pid_t tid);

  bool has_next() { return !ring_.front().empty(); }
  std::optional<Switch> next();

 private:
  SwitchRecords(Descriptor event, PerfRing ring) : event_(std::move(event)), ring_(std::move(ring)) {}

  Descriptor event_;
  PerfRing ring_;
};

}  // namespace mprofiler::tracer
