// The kernel, without the C library: nothing here touches errno, takes a lock or is a cancellation point.
// A call that the program's seccomp filters forbid is not made.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "logformat/ring/shared_memory.h"
#include "preload/arch/machine.h"
#include "preload/system/forbidden_calls.h"

namespace mprofiler::preload {

inline uintptr_t page_start(uintptr_t address) { return address & -page_size(); }
inline uintptr_t page_end(uintptr_t address) { return page_start(address + page_size() - 1); }

constexpr long kForbiddenResult = -long{ring::FailedCall::kForbidden};
constexpr unsigned kCloseCall = ring::find_shim_call(SYS_close, {});
constexpr unsigned kClockCall = ring::find_shim_call(SYS_clock_gettime, {CLOCK_MONOTONIC});

long call_unless_forbidden(long number, const ring::CallArguments& arguments);
long call_and_note_failure(long number, const ring::CallArguments& arguments);

// Returns -errno or kForbiddenResult on failure. The call must be in ring::kShimCalls.
template <class... Arguments>
long system_call(long number, Arguments... arguments) {
  return call_unless_forbidden(number, {(long)arguments...});  // pointers, integers and nullptr alike
}

// The same for a call that recording depends on. It is repeated after a signal, and a failure is kept for the notice.
template <class... Arguments>
long needed_call(long number, Arguments... arguments) {
  return call_and_note_failure(number, {(long)arguments...});
}

extern std::atomic<ring::FailedCall> last_failed_call;
void note_failure(long number, const ring::CallArguments& arguments, int error);
// If not, the first forbidden one is noted as failed.
bool may_make_calls(ring::Need need);

// A static program, or one with its own `syscall` instruction, can install a filter without passing a hook. If the
// calling thread has such a filter, this forbids all calls but the probe of is_readable.
void look_for_unseen_filter();

template <class T>
T& at_address(uintptr_t address) {
  return *reinterpret_cast<T*>(address);
}

template <class T>
uintptr_t address_of(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t size = 0;

  uintptr_t end() const { return start + size; }
  bool contains(uintptr_t address) const { return address - start < size; }
};

// Null on failure.
void* map_file(size_t bytes, int file);
void keep_from_children(const void* start, size_t bytes);

// Shared memory, so that it stays out of the program's RssAnon. A forked child does not get it. Null on failure.
void* map_memory(size_t bytes);
// All that map_memory took for `memory`. Empty for null.
AddressRange mapping_of(const void* memory, size_t bytes);
void unmap(AddressRange range);

// After mlockall(MCL_FUTURE), a new mapping counts towards the program's limit until it is exempted.
extern std::atomic<bool> locks_future_mappings;
void exempt_from_locking(uintptr_t start, size_t bytes);

// Whether the aligned word at `address` can be read. False if the kernel cannot be asked.
bool is_readable(uintptr_t address);
// Tries is_readable on known memory, since an emulator of Linux may answer differently.
void test_memory_probe();
bool can_probe_memory();
// If the test has failed, notes that as a failed call.
bool require_memory_probe();
// Whether is_readable has ever said no because it could not ask.
bool was_probe_refused();

// May return early, and does so at once if the call is forbidden.
void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, long milliseconds);
void futex_wake(const std::atomic<uint32_t>& word);

class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  CallUnderWay under_way_;
  uint64_t previous_ = 0;
  bool are_blocked_ = false;
};

// For rare paths only. Signals are blocked meanwhile, so that no handler waits for a lock that its own thread holds.
class LockHeld {
 public:
  explicit LockHeld(std::atomic<uint32_t>& lock);
  ~LockHeld();

  // Where a filter forbids blocking signals, a handler can find that its own thread holds the lock. It does not wait.
  bool is_nested() const { return is_nested_; }

 private:
  SignalsBlocked signals_;
  std::atomic<uint32_t>& lock_;
  bool is_nested_ = false;
};

class OpenFile {
 public:
  explicit OpenFile(long number) : number_(static_cast<int>(number)) {}
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() {
    if (number_ >= 0) system_call(SYS_close, number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace mprofiler::preload
