// The kinds of event in a ring and in a trace. The numbers here are part of the file format.
#pragma once

#include <cstdint>

namespace mprofiler::logformat {

// A reader ignores kinds that it does not know. Fields that a kind does not name are 0.
enum class EventKind : uint8_t {
  allocate = 0,        // address, size, usable, stack, call, placement, alignment_log2
  release = 1,         // address, call. A stack only for blocks that glibc had mapped
  failed_realloc = 2,  // address: the block, which stays as it was
  brk = 3,             // address: the new break; size: the old one; stack. Before the allocate, after the release
  map = 4,             // address, size, stack, call; usable: 1 if it maps a file. Replaces what it overlaps
  unmap = 5,           // address, size, call. May cover parts of several mappings, or none
  pool_allocate = 6,   // address, size, stack; usable: the index of the pool's Label
  pool_release = 7,    // address; usable: the index of the pool's Label
  thread_start = 8,
  thread_end = 9,  // the C library may still make a few calls on the thread
  trim = 10,       // size: malloc_trim's pad; stack
  mallopt = 11,    // address: the parameter; size: the value; both sign-extended. Only if it succeeded
  // A sampled trace has these as well. They only serve to name the blocks of a reading, and count in no total.
  extra_allocate = 12,  // as allocate, but alignment_log2 says that one call in 2 to that power was being chosen
  extra_release = 13,   // as release
  // These name the code behind memory that the C library or the kernel maps for it.
  // address: in the top page of the new thread's stack; size: that stack's, or 0 if it is unknown; stack; usable: 1 if
  // the program supplied the memory
  thread_create = 14,
  shm_attach = 15,  // address: where a System V segment starts; stack
  // The same as allocate, release and their extra kinds, but of Python's small objects, which pymalloc serves. An arena
  // is mapped before its first object is allocated, but unmapped before its last one is released.
  object_allocate = 16,
  object_release = 17,
  extra_object_allocate = 18,
  extra_object_release = 19,

  // The tracer adds these. Their thread is the first of their process.
  process_start = 64,
  process_end = 65,
  residency = 66,  // size: the index of the Residency record
  mark = 67,       // size: the index of the Mark record
};

constexpr bool comes_from_target(EventKind kind) { return kind < EventKind::process_start; }
constexpr bool is_of_object(EventKind kind) {
  return kind >= EventKind::object_allocate && kind <= EventKind::extra_object_release;
}

// The kind that an event of an object would have if that were a block of malloc's. Other kinds stay.
constexpr EventKind as_block_kind(EventKind kind) {
  constexpr EventKind kKinds[] = {EventKind::allocate, EventKind::release, EventKind::extra_allocate,
                                  EventKind::extra_release};
  return is_of_object(kind) ? kKinds[static_cast<int>(kind) - static_cast<int>(EventKind::object_allocate)] : kind;
}

}  // namespace mprofiler::logformat
