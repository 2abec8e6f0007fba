// What the shim needs of the processor and its ABI.
#pragma once

#include <elf.h>

#include <cstdint>

namespace mprofiler::preload {

// Returns -errno on failure, leaves errno alone, and is no cancellation point.
inline long raw_system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

// For a loop that waits without the kernel's help.
inline void pause_processor() { __builtin_ia32_pause(); }

// The address of glibc's thread descriptor, which lies above the stack of every thread but the first.
inline uintptr_t thread_pointer() {
  uintptr_t pointer;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

inline uint32_t thread_descriptor_field(uintptr_t offset) {
  uint32_t value;
  asm volatile("mov %%fs:(%1), %0" : "=r"(value) : "r"(offset));
  return value;
}
constexpr uintptr_t kUsualTidOffset = 0x2d0;

constexpr uintptr_t kUserSpaceEnd = 1ULL << 47;

// The time stamp counter, once all earlier instructions have their results. It ticks faster than events can follow.
inline uint64_t read_cycle_counter() {
  uint32_t low, high;
  asm volatile("lfence\n rdtsc" : "=a"(low), "=d"(high) : : "memory");
  return uint64_t{high} << 32 | low;
}

constexpr bool stores_symbol_address(uint32_t relocation_type) {
  return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT ||
         relocation_type == R_X86_64_64;
}

// DWARF's numbers for the registers.
constexpr unsigned kFramePointer = 6, kStackPointer = 7, kReturnAddress = 16, kRegisterCount = 17;

// Stores the registers that a call preserves, as they are at this point of the calling function.
[[gnu::always_inline]] inline void capture_registers(uintptr_t (&registers)[kRegisterCount]) {
  asm volatile(
      "mov %%rbx, 24(%0)\n mov %%rbp, 48(%0)\n mov %%rsp, 56(%0)\n"
      "mov %%r12, 96(%0)\n mov %%r13, 104(%0)\n mov %%r14, 112(%0)\n mov %%r15, 120(%0)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 128(%0)"
      :
      : "D"(registers)
      : "rax", "memory");
}

// What __builtin_frame_address(0) points to. It is all that unwinding needs to know of a hook's caller.
struct CallerFrame {
  uintptr_t frame_pointer;
  uintptr_t return_address;

  uintptr_t stack_pointer() const { return reinterpret_cast<uintptr_t>(this + 1); }
};

// In an always-inlined function, this is the caller of the function that it was inlined into.
#define MPROFILER_CALLER() (*static_cast<const ::mprofiler::preload::CallerFrame*>(__builtin_frame_address(0)))

}  // namespace mprofiler::preload
