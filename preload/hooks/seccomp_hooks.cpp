// Sees each seccomp filter before the kernel does, so that the shim never makes a call that the filter forbids.
// The C library has no function for seccomp itself: programs and libseccomp go through prctl or syscall.
#include "preload/hooks/seccomp_hooks.h"

#include "logformat/ring/seccomp_filter.h"
#include "preload/hooks/intercept.h"
#include "preload/hooks/lifecycle.h"
#include "preload/hooks/memory_locking.h"
#include "preload/hooks/process_hooks.h"

namespace mprofiler::preload {
namespace {

bool is_all_readable(const void* start, size_t bytes) {
  for (uintptr_t page = page_start(address_of(start)); page < address_of(start) + bytes; page += kSmallestPage) {
    if (!is_readable(page)) return false;
  }
  return true;
}

void wait_for_calls_of_other_threads() {
  // Only a thread that was suspended, or that left a call by longjmp, takes this long.
  constexpr uint64_t kPatienceNanoseconds = 10'000'000'000;
  const uint64_t deadline = monotonic_time() + kPatienceNanoseconds;
  CallUnderWay::wait_for_all([deadline] { return monotonic_time() < deadline; });
}

// `install` makes the program's own call, which returns -1 if it fails.
template <class Install>
long confine(ring::CallSet calls, bool reaches_all_threads, const Install& install) {
  // Afterwards it may be too late to connect, or to get a ring.
  join_recording();
  const Restriction restriction(calls, reaches_all_threads);
  if (reaches_all_threads) wait_for_calls_of_other_threads();
  const long result = install();
  if (result == -1) restriction.undo();
  return result;
}

template <class Real>
long intercept_confining(long number, uint32_t operation, uintptr_t second, uintptr_t third, const Real& real) {
  // The precise clock reads the time stamp counter.
  if (number == SYS_prctl && operation == PR_SET_TSC && second == PR_TSC_SIGSEGV) {
    return confine(ring::only_call(kClockCall), false, real);
  }
  const ring::SeccompRequest request = ring::find_seccomp_request(number, operation, second, third);
  if (!request) return real();
  if (request.is_strict) return confine(ring::kAllCalls, false, real);
  const auto& filter = at_address<const sock_fprog>(request.filter);
  // A bad pointer is the kernel's to refuse. If an earlier filter keeps the shim from checking, it trusts the program.
  const bool is_bad = can_probe_memory() && !(is_all_readable(&filter, sizeof filter) &&
                                              is_all_readable(filter.filter, filter.len * sizeof(sock_filter)));
  if (is_bad) return real();
  return confine(ring::calls_forbidden_by({filter.filter, filter.len}), request.reaches_all_threads, real);
}

[[gnu::noinline]] long intercept_system_call(long number, long a, long b, long c, long d, long e) {
  const auto real = [=] { return program.real.syscall(number, a, b, c, d, e); };
  if (number == SYS_mlockall) return lock_program_memory(static_cast<int>(a), real() == 0);
  if (number == SYS_execve || number == SYS_execveat) return exec_by_system_call(number, {a, b, c, d, e});
  return intercept_confining(number, a, b, c, real);
}

}  // namespace

// The C library declares both as variadic. Their arguments come in the same registers either way.
MPROFILER_EXPORT int prctl_hook(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) asm("prctl");
MPROFILER_EXPORT long syscall_hook(long number, long a, long b, long c, long d,
                                   long e MPROFILER_SEVENTH_ARGUMENT(long f)) asm("syscall");

int prctl_hook(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {
  start_shim();
  return static_cast<int>(
      intercept_confining(SYS_prctl, option, a, b, [=] { return program.real.prctl(option, a, b, c, d); }));
}

long syscall_hook(long number, long a, long b, long c, long d, long e MPROFILER_SEVENTH_ARGUMENT(long f)) {
  start_shim();
  if (number == SYS_seccomp || number == SYS_prctl || number == SYS_mlockall || number == SYS_execve ||
      number == SYS_execveat) {
    return intercept_system_call(number, a, b, c, d, e);
  }
  // This must compile to a jump, so that an argument on the stack stays where it is, and clone finds no frame of the
  // shim's to return through.
  return program.real.syscall(number, a, b, c, d, e MPROFILER_SEVENTH_ARGUMENT(f));
}

void redirect_confining_definitions() {
  for (const char* name : {"prctl", "syscall", "mlockall"}) {
    const Definition real = find_real(name);
    const Redirection redirection{.name = name, .from = real.address, .to = LoadedModule::shim().find_address(name)};
    redirect_definitions(real.module, {&redirection, 1});
  }
}

}  // namespace mprofiler::preload
