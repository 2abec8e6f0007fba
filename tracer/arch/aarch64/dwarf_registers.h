// The registers that a stack sample carries, and their DWARF numbers.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

#include "logformat/support/processor.h"
#include "tracer/arch/aarch64/registers.h"

namespace mprofiler::tracer {

// x0 to x30, sp and pc. DWARF, perf and ptrace agree on their order.
constexpr unsigned kSampledRegisterCount = 33;
constexpr unsigned kDwarfFirstArgument = 0, kDwarfFramePointer = 29, kDwarfReturnAddress = 30, kDwarfStackPointer = 31;
constexpr unsigned kDwarfProgramCounter = 32;

constexpr uint64_t kBytesPushedByCall = 0;

// The instruction knows this kernel's width of addresses. The mask is for a core file from a processor that signs, on
// one that does not.
inline uint64_t plain_return_address(uint64_t saved) {
  register uint64_t link asm("x30") = saved;
  asm("hint 7  // xpaclri" : "+r"(link));
  return link % kUserSpaceEnd;
}

constexpr uint64_t kInterruptedRegistersOffset = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);

constexpr bool is_preserved_register(unsigned number) { return number >= 19 && number <= kDwarfFramePointer; }

constexpr uint64_t kSampledRegisterMask = (uint64_t{1} << kSampledRegisterCount) - 1;

using DwarfRegisters = std::array<uint64_t, kSampledRegisterCount>;

inline DwarfRegisters to_dwarf_order(std::span<const uint64_t> sampled) {
  DwarfRegisters registers{};
  std::ranges::copy(sampled, registers.begin());
  return registers;
}

inline DwarfRegisters to_dwarf_order(const Registers& from) {
  DwarfRegisters registers{};
  std::ranges::copy(from.raw.regs, registers.begin());
  registers[kDwarfStackPointer] = from.stack_pointer();
  registers[kDwarfProgramCounter] = from.pc();
  return registers;
}

}  // namespace mprofiler::tracer
