// Clocks, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace mprofiler::tracer {

inline uint64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

inline uint64_t monotonic_nanoseconds() { return read_clock(CLOCK_MONOTONIC); }
inline uint64_t thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace mprofiler::tracer
