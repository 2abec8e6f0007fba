// How a block was requested and where it went. The numbers here are part of the file format.
#pragma once

#include <cstdint>

namespace mprofiler::logformat {

// The function that the program called. A realloc that succeeds is a release and then an allocate on the same thread;
// other threads' events may lie between them.
enum class Call : uint8_t {
  none = 0,
  malloc = 1,
  calloc = 2,
  realloc = 3,
  memalign = 4,  // and posix_memalign, aligned_alloc, valloc, pvalloc
  new_object = 5,
  new_array = 6,
  free = 7,  // and realloc to size 0
  delete_object = 8,
  delete_array = 9,
  mmap = 10,
  mremap = 11,
  munmap = 12,
  sbrk = 13,
};
constexpr unsigned kCallCount = 14;

// Where glibc put a block, from the flags in its header.
enum class Placement : uint8_t {
  unknown = 0,  // another allocator
  main_arena = 1,
  thread_arena = 2,  // in a heap that is aligned to 64 MiB
  mapped = 3,
};

}  // namespace mprofiler::logformat
