#include "preload/system/system_calls.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <ctime>

namespace mprofiler::preload {

void* map_memory(size_t bytes, int file) {
  const int flags = MAP_SHARED | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0);
  const long start = system_call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  if (start < 0) return nullptr;
  system_call(SYS_madvise, start, bytes, MADV_DONTFORK);
  system_call(SYS_madvise, start, bytes, MADV_DONTDUMP);
  return reinterpret_cast<void*>(start);
}

void unmap_memory(void* start, size_t bytes) { system_call(SYS_munmap, start, bytes); }

bool is_readable(uintptr_t address) {
  // The kernel copies the signal set in before it finds that the operation is no valid one.
  return address >= kPageSize && system_call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) == -EINVAL;
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, long milliseconds) {
  const timespec timeout{.tv_sec = 0, .tv_nsec = milliseconds * 1'000'000};
  system_call(SYS_futex, &word, FUTEX_WAIT, expected, &timeout);
}

void futex_wake(const std::atomic<uint32_t>& word) { system_call(SYS_futex, &word, FUTEX_WAKE, INT32_MAX); }

SignalsBlocked::SignalsBlocked() {
  // A blocked fault kills the process; sandboxes handle SIGSYS, and garbage collectors SIGSEGV.
  const uint64_t blocked = ~(1ULL << (SIGSYS - 1) | 1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1));
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous_, sizeof blocked);
}

SignalsBlocked::~SignalsBlocked() { system_call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, 0, sizeof previous_); }

// 0: free. 1: held. 2: held, and someone may be waiting.
LockHeld::LockHeld(std::atomic<uint32_t>& lock) : lock_(lock) {
  uint32_t expected = 0;
  if (lock_.compare_exchange_strong(expected, 1)) return;
  while (lock_.exchange(2) != 0) futex_wait(lock_, 2, 100);
}

LockHeld::~LockHeld() {
  if (lock_.exchange(0) == 2) futex_wake(lock_);
}

}  // namespace mprofiler::preload
