#include "tracer/arch/aarch64/registers.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>

#include "tracer/arch/aarch64/encoding.h"

namespace mprofiler::tracer {
namespace {

template <class Value>
bool transfer(__ptrace_request request, pid_t tid, unsigned set, Value& value) {
  iovec place{&value, sizeof value};
  return ptrace(request, tid, set, &place) == 0;
}

bool is_system_call_at(pid_t tid, uint64_t address) {
  // An aligned word lies in one page.
  const auto pair = static_cast<uint64_t>(ptrace(PTRACE_PEEKTEXT, tid, address & ~uint64_t{7}, nullptr));
  return static_cast<uint32_t>(pair >> address % 8 * 8) == encoding::kSystemCall;
}

// The kernel still has the first argument, but shows it only while the thread has the number of a call. If the tracer
// dies meanwhile, that number does no harm: the call has its result.
std::optional<SystemCallState> forgotten_call(pid_t tid, int number) {
  int before = -1;
  if (!transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, before)) return std::nullopt;
  transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, number);
  const std::string text = read_proc(tid, "syscall");
  transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, before);
  return parse_system_call_state(text);
}

}  // namespace

std::optional<Registers> Registers::read(pid_t tid) {
  Registers registers;
  if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers.raw)) return std::nullopt;
  transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, registers.thread);
  if (is_system_call_at(tid, registers.pc())) {
    registers.place = Place::before_system_call;
  } else if (is_system_call_at(tid, registers.pc() - encoding::kBytes)) {
    registers.place = Place::after_system_call;
  }
  return registers;
}

bool Registers::write(pid_t tid) const {
  user_regs_struct copy = raw;
  return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, copy);
}

bool Registers::restart_if_interrupted(pid_t tid, const SystemCallState* seen) {
  // An interrupted close has closed its file.
  if (seen == nullptr || place != Place::after_system_call || system_call() == SYS_close || result() != -EINTR ||
      forgotten_call(tid, static_cast<int>(system_call())) != *seen) {
    return false;
  }
  raw.regs[0] = seen->arguments[0];
  raw.pc -= encoding::kBytes;
  place = Place::before_system_call;
  return true;
}

}  // namespace mprofiler::tracer
