#pragma once

#include <algorithm>
#include <cstdint>

#include "tracer/os/clock.h"

namespace mprofiler::tracer {

// Spaces out a recurring job, so that it takes at most one part in `parts` of a CPU however large it grows.
class Throttle {
 public:
  Throttle(uint64_t least_pause, uint64_t parts) : least_pause_(least_pause), parts_(parts) {}

  // False if it was too early.
  template <class Job>
  bool run_if_due(const Job& job) {
    if (monotonic_nanoseconds() < next_) return false;
    const uint64_t before = thread_cpu_time();
    job();
    next_ = monotonic_nanoseconds() + std::max(least_pause_, (thread_cpu_time() - before) * (parts_ - 1));
    return true;
  }

 private:
  uint64_t least_pause_, parts_;
  uint64_t next_ = 0;
};

constexpr uint64_t kMillisecond = 1'000'000;

}  // namespace mprofiler::tracer
