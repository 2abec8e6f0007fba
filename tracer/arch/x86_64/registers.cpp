#include "tracer/arch/x86_64/registers.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <cerrno>

namespace mprofiler::tracer {
namespace {

// The kernel's own error numbers, which only a tracer sees.
constexpr long kRestartIfAsked = -512, kRestartAlways = -513, kRestartUnlessHandled = -514, kRestartWithRest = -516;

}  // namespace

std::optional<Registers> Registers::read(pid_t tid) {
  Registers registers;
  return ptrace(PTRACE_GETREGS, tid, nullptr, &registers.raw) == 0 ? std::optional(registers) : std::nullopt;
}

bool Registers::write(pid_t tid) const { return ptrace(PTRACE_SETREGS, tid, nullptr, &raw) == 0; }

bool Registers::was_waiting() const {
  return system_call() >= 0 &&
         (result() == kRestartIfAsked || result() == kRestartUnlessHandled || result() == kRestartWithRest);
}

bool Registers::restart_if_interrupted(pid_t /*tid*/, const SystemCallState* /*seen*/) {
  // An interrupted close has closed its file.
  if (system_call() < 0 || system_call() == SYS_close || result() != -EINTR) return false;
  raw.rax = kRestartUnlessHandled;
  return true;
}

Registers Registers::resumed() const {
  constexpr uint64_t kSystemCallLength = 2;
  Registers next = *this;
  next.raw.orig_rax = -1;
  if (was_waiting() || (system_call() >= 0 && result() == kRestartAlways)) {
    next.raw.rax = result() == kRestartWithRest ? SYS_restart_syscall : system_call();
    next.raw.rip -= kSystemCallLength;
  }
  return next;
}

}  // namespace mprofiler::tracer
