// What the shim needs of the processor and its ABI.
#pragma once

#include <elf.h>

#include <cstdint>

#include "logformat/support/processor.h"

namespace mprofiler::preload {

// Comes before any other use of this file.
inline void learn_machine() {}

constexpr uintptr_t page_size() { return kSmallestPage; }

// Returns -errno on failure, leaves errno alone, and is no cancellation point.
inline long raw_system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

// For a hook that passes on a variadic call. Here a seventh argument lies on the stack, and must be left alone, since
// the caller may have given none.
#define MPROFILER_SEVENTH_ARGUMENT(argument)

// For a loop that waits without the kernel's help.
inline void pause_processor() { __builtin_ia32_pause(); }

// The address of glibc's thread descriptor, which lies above the stack of every thread but the first.
inline uintptr_t thread_pointer() {
  uintptr_t pointer;
  asm("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

// What the offsets of thread-local variables count from.
inline uintptr_t thread_storage_base() { return thread_pointer(); }
// For a static program, which may lack pthread_self.
inline uintptr_t search_thread_descriptor() { return thread_pointer(); }

inline uint32_t thread_descriptor_field(uintptr_t offset) {
  uint32_t value;
  asm volatile("mov %%fs:(%1), %0" : "=r"(value) : "r"(offset));
  return value;
}
constexpr uintptr_t kUsualTidOffset = 0x2d0;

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

}  // namespace mprofiler::preload
