// A stopped thread's integer registers, as the system call and calling conventions see them.
#pragma once

#include <sys/user.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

// Bytes below the stack pointer that a function may use without moving it.
constexpr uint64_t kRedZone = 128;

struct Registers {
  user_regs_struct raw{};

  // Of a stopped tracee.
  static std::optional<Registers> read(pid_t tid);
  bool write(pid_t tid) const;

  uint64_t pc() const { return raw.rip; }
  void set_pc(uint64_t address) { raw.rip = address; }
  uint64_t stack_pointer() const { return raw.rsp; }
  void set_stack_pointer(uint64_t address) { raw.rsp = address; }
  uint64_t thread_register() const { return raw.fs_base; }
  // For a core file, which may have a note for it. Here it is one of the others.
  static constexpr std::optional<uint32_t> kThreadRegisterNote = std::nullopt;
  // At the report of a trampoline that has asked for it.
  uint64_t reported_usable_size() const { return raw.rdx; }

  // Negative unless the thread stopped in, or on its way out of, a system call.
  long system_call() const { return static_cast<long>(raw.orig_rax); }
  std::array<uint64_t, 6> system_call_arguments() const { return {raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9}; }
  long result() const { return static_cast<long>(raw.rax); }

  // The thread was asleep in a system call, which the kernel will make again unless a signal handler runs first.
  bool was_waiting() const;
  // A stop makes some calls, such as epoll_wait, fail with EINTR. This has the kernel restart those too. True if it
  // changed anything. `seen` is the call in which the thread slept just before it was stopped, if that is known.
  bool restart_if_interrupted(pid_t tid, const SystemCallState* seen);
  // The registers with which the thread would go on: before its system call, if that is to be made again.
  Registers resumed() const;
};

struct FloatingRegisters {
  user_fpregs_struct raw{};  // as NT_PRFPREG has them

  double first_argument() const { return std::bit_cast<double>(std::array{raw.xmm_space[0], raw.xmm_space[1]}); }
};

}  // namespace mprofiler::tracer
