// Futexes in memory that other processes map too.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

namespace mprofiler::tracer {

inline void wake_waiters(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX); }

// May return early.
inline void wait_while_equal(std::atomic<uint32_t>& word, uint32_t value) {
  const timespec timeout{.tv_sec = 1};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &timeout);
}

}  // namespace mprofiler::tracer
