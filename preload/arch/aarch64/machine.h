// What the shim needs of the processor and its ABI. The x86_64 folder explains the names that both have.
#pragma once

#include <elf.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <cstdint>

#include "logformat/support/processor.h"

namespace mprofiler::preload {

struct Machine {
  uintptr_t page_size = kSmallestPage;
  uintptr_t descriptor_bytes = 0;  // they differ between releases of glibc
};
inline constinit Machine machine;

// glibc's thread descriptor ends at this register's address, and thread-local storage follows it.
inline uintptr_t thread_storage_base() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

inline void learn_machine() {
  machine = {.page_size = getauxval(AT_PAGESZ), .descriptor_bytes = thread_storage_base() - pthread_self()};
}

inline uintptr_t page_size() { return machine.page_size; }

inline long raw_system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

#define MPROFILER_SEVENTH_ARGUMENT(argument) , argument

inline void pause_processor() { asm volatile("yield"); }

inline uintptr_t thread_pointer() { return thread_storage_base() - machine.descriptor_bytes; }

// The first thread's descriptor holds its list of robust mutexes, which is still empty and so points to itself. Before
// 2.34, a program without threads has no such list.
inline uintptr_t search_thread_descriptor() {
  constexpr uintptr_t kRobustListOffset = 0xe0, kOldestSize = 0x700, kLargestSize = 0x1000;
  for (uintptr_t size = kOldestSize; size < kLargestSize; size += 16) {
    const uintptr_t list = thread_storage_base() - size + kRobustListOffset;
    if (*reinterpret_cast<const uintptr_t*>(list) == list) return list - kRobustListOffset;
    if (list % kSmallestPage == 0) break;  // the heap may begin here
  }
  return thread_storage_base() - kOldestSize;
}

inline uint32_t thread_descriptor_field(uintptr_t offset) {
  return *reinterpret_cast<const volatile uint32_t*>(thread_pointer() + offset);
}
constexpr uintptr_t kUsualTidOffset = 0xd0;

// The counter of most Arm processors ticks more slowly than events follow each other, and so cannot order them.
constexpr uint64_t read_cycle_counter() { return 0; }

constexpr bool stores_symbol_address(uint32_t relocation_type) {
  return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT ||
         relocation_type == R_AARCH64_ABS64;
}

}  // namespace mprofiler::preload
