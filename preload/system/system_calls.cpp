#include "preload/system/system_calls.h"

#include <cerrno>

namespace mprofiler::preload {
namespace {

using ring::kAny;

constexpr unsigned kProbeCall = ring::find_shim_call(SYS_futex, {kAny, FUTEX_WAIT_PRIVATE});
constexpr unsigned kBlockSignalsCall = ring::find_shim_call(SYS_rt_sigprocmask, {SIG_BLOCK, 0, 0, sizeof(uint64_t)});
constexpr unsigned kSetSignalsCall = ring::find_shim_call(SYS_rt_sigprocmask, {SIG_SETMASK, 0, 0, sizeof(uint64_t)});

int probe_error;  // 0 if the probe can be trusted
std::atomic<bool> has_refused_probe;

// The kernel reads the word before it finds that it has another value. Filters rarely forbid this call.
long probe(uintptr_t address) {
  constexpr uint32_t kUnlikelyValue = 0x9d3c51e7;
  const timespec no_time{};
  return system_call(SYS_futex, address & ~uintptr_t{7}, FUTEX_WAIT_PRIVATE, kUnlikelyValue, &no_time);
}

void keep_failure(ring::FailedCall call) {
  const bool is_guess = call.error == ring::FailedCall::kForbidden && (forbidden_calls() & ring::kUnseenFilter) != 0;
  if (is_guess) call.error = ring::FailedCall::kPerhapsForbidden;
  last_failed_call = call;
}

}  // namespace

constinit std::atomic<ring::FailedCall> last_failed_call{};
constinit std::atomic<bool> locks_future_mappings{};

long call_unless_forbidden(long number, const ring::CallArguments& arguments) {
  const CallUnderWay under_way;
  if (forbidden_calls() != 0 && is_forbidden(ring::find_shim_call(number, arguments))) return kForbiddenResult;
  return raw_system_call(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

long call_and_note_failure(long number, const ring::CallArguments& arguments) {
  long result = -EINTR;
  while (result == -EINTR) result = call_unless_forbidden(number, arguments);
  if (result < 0) note_failure(number, arguments, static_cast<int>(-result));
  return result;
}

void note_failure(long number, const ring::CallArguments& arguments, int error) {
  keep_failure({static_cast<uint16_t>(ring::find_shim_call(number, arguments)), static_cast<uint16_t>(error)});
}

bool may_make_calls(ring::Need need) {
  const ring::FailedCall missing = ring::first_needed_call(forbidden_calls(), need);
  if (missing) keep_failure(missing);
  return !missing;
}

void look_for_unseen_filter() {
  // Every filter that the shim has seen forbids the unlisted calls. The kernel does not say whether there are more.
  if (is_forbidden(ring::kUnlistedCall) || system_call(SYS_prctl, PR_GET_SECCOMP) <= 0) return;
  // A filter that forbids the probe would leave the program without locks.
  [[maybe_unused]] const Restriction lasting((ring::kAllCalls & ~ring::only_call(kProbeCall)) | ring::kUnseenFilter,
                                             false);
}

void* map_file(size_t bytes, int file) {
  const long flags = ring::kSharedFile | (file < 0 ? MAP_ANONYMOUS : 0);
  const long start = needed_call(SYS_mmap, 0, bytes, ring::kReadWrite, flags, file, 0);
  if (start < 0) return nullptr;
  system_call(SYS_madvise, start, bytes, MADV_DONTDUMP);
  exempt_from_locking(start, bytes);
  return reinterpret_cast<void*>(start);
}

void keep_from_children(const void* start, size_t bytes) { system_call(SYS_madvise, start, bytes, MADV_DONTFORK); }

void exempt_from_locking(uintptr_t start, size_t bytes) {
  if (locks_future_mappings) system_call(SYS_munlock, start, bytes);
}

void* map_memory(size_t bytes) {
  auto* start = static_cast<char*>(map_file(ring::kOverrunRoom + bytes, -1));
  if (start == nullptr) return nullptr;
  keep_from_children(start, ring::kOverrunRoom + bytes);
  return start + ring::kOverrunRoom;
}

AddressRange mapping_of(const void* memory, size_t bytes) {
  if (memory == nullptr) return {};
  return {address_of(memory) - ring::kOverrunRoom, page_end(ring::kOverrunRoom + bytes)};
}

void unmap(AddressRange range) {
  if (range.size != 0) system_call(SYS_munmap, range.start, range.size);
}

void test_memory_probe() {
  const uint64_t readable = 0;
  const long result = probe(address_of(&readable));
  if (result != -EAGAIN || probe(0) != -EFAULT) probe_error = result < 0 && result != -EAGAIN ? -result : ENOSYS;
}

bool can_probe_memory() { return probe_error == 0 && !is_forbidden(kProbeCall); }

bool require_memory_probe() {
  if (probe_error != 0) last_failed_call = {kProbeCall, static_cast<uint16_t>(probe_error)};
  return probe_error == 0;
}

bool is_readable(uintptr_t address) {
  if (address < kSmallestPage) return false;
  const long result = probe_error == 0 ? probe(address) : kForbiddenResult;
  if (result == -EAGAIN || result == -ETIMEDOUT) return true;
  if (result != -EFAULT) has_refused_probe = true;
  return false;
}

bool was_probe_refused() { return has_refused_probe; }

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, long milliseconds) {
  const timespec timeout{.tv_sec = 0, .tv_nsec = milliseconds * 1'000'000};
  if (system_call(SYS_futex, &word, FUTEX_WAIT, expected, &timeout) == kForbiddenResult) pause_processor();
}

void futex_wake(const std::atomic<uint32_t>& word) { system_call(SYS_futex, &word, FUTEX_WAKE, INT32_MAX); }

SignalsBlocked::SignalsBlocked() {
  // A blocked fault kills the process; sandboxes handle SIGSYS, and garbage collectors SIGSEGV.
  const uint64_t blocked = ~(1ULL << (SIGSYS - 1) | 1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1));
  are_blocked_ = !is_forbidden(kBlockSignalsCall) && !is_forbidden(kSetSignalsCall) &&
                 system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous_, sizeof blocked) == 0;
}

SignalsBlocked::~SignalsBlocked() {
  // Unchecked, since a filter that another thread has announced meanwhile waits for `under_way_` to end.
  if (are_blocked_) raw_system_call(SYS_rt_sigprocmask, SIG_SETMASK, address_of(&previous_), 0, sizeof previous_);
}

// The lock is 0 while it is free. Otherwise it names its holder, and its lowest bit says that someone may be waiting.
LockHeld::LockHeld(std::atomic<uint32_t>& lock) : lock_(lock) {
  const uint32_t self = thread_pointer() / kSmallestPage << 2 | 2;
  uint32_t holder = 0;
  if (lock_.compare_exchange_strong(holder, self)) return;
  is_nested_ = (holder | 1) == (self | 1);
  if (is_nested_) return;
  for (holder = 0; !lock_.compare_exchange_strong(holder, self | 1); holder = 0) {
    if (lock_.compare_exchange_strong(holder, holder | 1)) futex_wait(lock_, holder | 1, 100);
  }
}

LockHeld::~LockHeld() {
  if (!is_nested_ && (lock_.exchange(0) & 1) != 0) futex_wake(lock_);
}

}  // namespace mprofiler::preload
