// How the shim comes to run in a static program, which has no loader.
//
// The tracer stops the program at its exec, and does what a loader would: it maps and relocates the shim, and describes
// the program in the shim's StaticProgram. It writes a jump over the start of each function that the shim replaces:
//
//     function ──▶ StaticSymbol::target ─┬─▶ at first, `address`: the displaced start ──▶ the rest
//                                        └─▶ later, `hook`
//
// A hook needs the thread pointer, which the C library has yet to set. So only kStaticStart leads to the shim at once,
// and switches the others over. The tracer has let go of the program before that.
#pragma once

#include <elf.h>

#include <climits>
#include <cstdint>

#include "logformat/allocators/entry_point.h"

namespace mprofiler::ring {

// The shim exports what only a static program needs under this prefix: its StaticProgram as "program", hooks, and
// stand-ins for what it would import. For a name, the tracer prefers that export to the plain one.
constexpr char kStaticPrefix[] = "mprofiler_static_";

// glibc calls this once the thread pointer is set, and before any allocation.
constexpr char kStaticStart[] = "__libc_init_first";

// The functions to replace besides glibc's allocator. All other ways to run a program, or to start a thread, end in
// these.
inline constexpr const char* kStaticMappingFunctions[] = {"mmap", "munmap", "mremap", "sbrk", "brk", "shmat"};
inline constexpr const char* kStaticOtherFunctions[] = {
    "pthread_create", "__nptl_deallocate_tsd", "execve",  "execveat", "fexecve", "_exit", "prctl", "syscall",
    "mlockall",       "_Unwind_Find_FDE",      "_dl_open"};

// What the shim looks up, and can do without.
inline constexpr const char* kStaticLookups[] = {"__register_atfork", "__libc_single_threaded",
                                                 "_thread_db_pthread_tid", "__libc_version", "__nptl_version"};

struct StaticSymbol {
  char name[allocators::kSymbolNameBytes];
  uint64_t address;
  uint64_t hook, target;  // 0 unless the function is replaced
};

struct StaticModule {
  uint64_t bias, dynamic_section;
};

struct StaticProgram {
  static constexpr size_t kMostSegments = 32, kMostSymbols = 48;

  // The program has no dynamic section of use, so this is any word in its file that is 0.
  StaticModule program;
  StaticModule shim, vdso;
  int64_t errno_offset;  // from the thread's register
  uint64_t page_size;
  uint32_t segment_count, symbol_count;
  Elf64_Phdr segments[kMostSegments];  // with a PT_GNU_EH_FRAME of the tracer's, if the linker has made none
  StaticSymbol symbols[kMostSymbols];
  char shim_path[PATH_MAX];
};

}  // namespace mprofiler::ring
