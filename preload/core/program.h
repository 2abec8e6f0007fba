// What the shim knows of the program it was loaded into. Worked out once per exec, and inherited by forked children.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <threads.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "preload/elf/redirect.h"

namespace mprofiler::preload {

// clang-format off
#define MPROFILER_HEAP_FUNCTIONS(X) \
  X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) \
  X(malloc_trim) X(mallopt)
#define MPROFILER_MAPPING_FUNCTIONS(X) X(mmap) X(munmap) X(mremap) X(sbrk) X(brk) X(shmat)
#define MPROFILER_THREAD_FUNCTIONS(X) X(pthread_create) X(thrd_create)
#define MPROFILER_PROCESS_FUNCTIONS(X) \
  X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(_exit)
#define MPROFILER_CONFINING_FUNCTIONS(X) X(prctl) X(syscall) X(mlockall)
// clang-format on

// The definitions that the program would have used.
struct RealFunctions {
#define MPROFILER_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  MPROFILER_HEAP_FUNCTIONS(MPROFILER_DECLARE)
  MPROFILER_MAPPING_FUNCTIONS(MPROFILER_DECLARE)
  MPROFILER_THREAD_FUNCTIONS(MPROFILER_DECLARE)
  MPROFILER_PROCESS_FUNCTIONS(MPROFILER_DECLARE)
  MPROFILER_CONFINING_FUNCTIONS(MPROFILER_DECLARE)
#undef MPROFILER_DECLARE
  size_t (*usable_size)(void*);                // null if the allocator has none of its own
  int (*clock_gettime)(clockid_t, timespec*);  // the kernel's, which no library can fake
};

// glibc keeps the values of keys below this in the thread descriptor. It allocates for others, so they are of no use.
constexpr pthread_key_t kNoThreadEndKey = 32;

struct Program {
  uintptr_t tid_offset = kUsualTidOffset;  // in glibc's thread descriptor
  AddressRange loader;
  bool uses_glibc_malloc = false;
  RealFunctions real{};

  bool is_known = false;
  bool was_attached = false;  // so the shim is not in the loader's search order
  bool is_static = false;     // so the tracer has patched its functions, and the C library's module is made up
  bool defines_malloc = false;
  LoadedModule allocator;
  AddressRange allocator_code;  // empty for glibc, whose allocator never calls a hook
  AddressRange shim;
  const char* allocator_name = "";
  pthread_key_t thread_end_key = kNoThreadEndKey;
};

extern Program program;

// The definitions that an attach has pointed at hooks. Other threads read the list while it grows.
class ReplacedDefinitions {
 public:
  static constexpr size_t kCapacity = 64;

  void add(const Redirection& redirection) {
    items_[count_] = redirection;
    ++count_;
  }
  std::span<const Redirection> all() const { return {items_, count_}; }

 private:
  Redirection items_[kCapacity]{};
  std::atomic<size_t> count_ = 0;
};

extern ReplacedDefinitions replaced_definitions;

// The definition that a hook forwards to.
Definition find_real(const char* name);

// Fills in `program`.
void learn_program(bool was_attached);

uint64_t monotonic_time();

}  // namespace mprofiler::preload
