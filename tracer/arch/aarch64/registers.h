// A stopped thread's integer registers, as the system call and calling conventions see them.
//
// Before it stops a thread, this kernel forgets the thread's system call, and if that is to be made again, moves the
// thread back to its instruction. So the code around the pc tells of the call.
#pragma once

#include <elf.h>
#include <sys/user.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

constexpr uint64_t kRedZone = 0;

struct Registers {
  enum class Place { elsewhere, before_system_call, after_system_call };

  user_regs_struct raw{};
  uint64_t thread = 0;  // TPIDR_EL0
  Place place = Place::elsewhere;

  static std::optional<Registers> read(pid_t tid);
  bool write(pid_t tid) const;

  uint64_t pc() const { return raw.pc; }
  void set_pc(uint64_t address) { raw.pc = address; }
  uint64_t stack_pointer() const { return raw.sp; }
  void set_stack_pointer(uint64_t address) { raw.sp = address; }
  uint64_t thread_register() const { return thread; }
  static constexpr std::optional<uint32_t> kThreadRegisterNote = NT_ARM_TLS;
  uint64_t reported_usable_size() const { return raw.regs[1]; }

  long system_call() const { return place == Place::elsewhere ? -1 : static_cast<long>(raw.regs[8]); }
  // After the call, its result has taken the place of the first.
  std::array<uint64_t, 6> system_call_arguments() const {
    return {raw.regs[0], raw.regs[1], raw.regs[2], raw.regs[3], raw.regs[4], raw.regs[5]};
  }
  long result() const { return static_cast<long>(raw.regs[0]); }

  bool was_waiting() const { return place == Place::before_system_call; }
  // Only a call that was `seen` is made again. Any other EINTR may be that of a signal handler which has just returned.
  bool restart_if_interrupted(pid_t tid, const SystemCallState* seen);
};

struct FloatingRegisters {
  user_fpsimd_struct raw{};

  double first_argument() const { return std::bit_cast<double>(static_cast<uint64_t>(raw.vregs[0])); }
};

}  // namespace mprofiler::tracer
