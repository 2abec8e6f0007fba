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

// Empty if the kernel refuses.
std::optional<PerfRing> record_switches(pid_t tid);
std::optional<Switch> next_switch(PerfRing& ring);

}  // namespace mprofiler::tracer
