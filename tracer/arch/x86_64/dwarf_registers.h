// The registers that a stack sample carries, and their DWARF numbers.
#pragma once

#include <asm/perf_regs.h>

#include <array>
#include <cstdint>
#include <span>
#include "tracer/arch/x86_64/registers.h"

namespace mprofiler::tracer {

constexpr unsigned kSampledRegisterCount = 17;
constexpr unsigned kDwarfFirstArgument = 5, kDwarfFramePointer = 6, kDwarfStackPointer = 7, kDwarfReturnAddress = 16;
constexpr unsigned kDwarfProgramCounter = 16;

// What a call puts on the stack. If nothing, the return address stays in its register.
constexpr uint64_t kBytesPushedByCall = 8;
// A return address as it was saved, without its signature. This processor signs none.
constexpr uint64_t plain_return_address(uint64_t saved) { return saved; }

// Where the code that ends a signal handler has no unwind table: how far above the stack pointer the interrupted
// registers lie, in DWARF's order. Here it has one.
constexpr uint64_t kInterruptedRegistersOffset = 0;

// Whether a function must leave it as it found it: bx, bp, sp and r12 to r15.
constexpr bool is_preserved_register(unsigned number) { return (0xf0c8 >> number & 1) != 0; }

// The general registers and the instruction pointer, for sample_regs_user.
constexpr uint64_t kSampledRegisterMask = ((1ULL << (PERF_REG_X86_IP + 1)) - 1) | 0xffULL << PERF_REG_X86_R8;

// By DWARF number. The return address's column holds the instruction pointer.
using DwarfRegisters = std::array<uint64_t, kSampledRegisterCount>;

// `sampled` has kSampledRegisterCount values: ax bx cx dx si di bp sp ip r8...r15.
inline DwarfRegisters to_dwarf_order(std::span<const uint64_t> sampled) {
  constexpr unsigned kDwarfNumbers[kSampledRegisterCount] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
  DwarfRegisters registers{};
  for (unsigned index = 0; index < kSampledRegisterCount; ++index) registers[kDwarfNumbers[index]] = sampled[index];
  return registers;
}

inline DwarfRegisters to_dwarf_order(const Registers& registers) {
  const user_regs_struct& r = registers.raw;
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

}  // namespace mprofiler::tracer
