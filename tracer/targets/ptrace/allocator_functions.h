// The functions that the ptrace back end wraps, and where a module has them.
#pragma once

#include "logformat/log/event.h"
#include "logformat/ring/preload_obstacle.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

struct WrappedFunction {
  enum class Shape : uint8_t {
    allocates,
    allocates_or_throws,
    stores_result,  // like posix_memalign
    reallocates,
    resizes_in_place,  // returns the usable size
    releases,
    trims,
    sets_option,
    // The calls of mprofiler.h.
    marks,
    counts,
    pool_allocates,
    pool_releases,
  };

  const char* name;
  Shape shape;
  // A letter for each argument: Block, Size, Count, Alignment, Result, or - for others.
  std::string_view arguments;
  logformat::Call call = logformat::Call::malloc;
};

struct ModuleAllocator {
  std::string name;                                                       // as in logformat::Process
  std::vector<std::pair<const WrappedFunction*, AddressSpan>> functions;  // malloc first; each address once
  uint64_t usable_size = 0;                                               // if it is safe to call
  std::vector<AddressSpan> mapping_functions;                             // mmap and its kin
  AddressSpan thread_cleanup;  // frees the blocks of an ending thread's cache, which the program has freed before
};

// From the program's symbol table, or a library's exports. No functions if the module does not define malloc.
ModuleAllocator find_allocator(pid_t id, const ProcessMemory& memory, const MappedModule& module);

// Whether preloading cannot see the allocations of the program in `file`. Throws Error, which completes
// "cannot record PROGRAM: ", if ptrace cannot either.
bool needs_ptrace(const Descriptor& file, ring::Obstacle obstacle);

}  // namespace mprofiler::tracer
