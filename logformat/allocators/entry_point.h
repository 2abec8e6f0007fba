// Describes a function of an allocator well enough that the shim and the tracer can record a call of it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "logformat/allocators/call.h"

namespace mprofiler::allocators {

using logformat::Call;

enum class Shape : uint8_t {
  allocates,
  allocates_or_throws,  // or runs the program's new-handler
  stores_result,        // like posix_memalign
  copies_text,          // like strdup; with a Result argument, it stores the copy there
  copies_wide_text,     // the width of a character depends on the version, so its size is its usable size
  reallocates,
  reallocates_or_frees,   // like reallocf, which frees the block if it fails
  reallocates_or_throws,  // realloc, and then the new-handler for as long as that fails
  reallocates_stored,     // like reallocarr: the block is at its Result argument, before and after
  resizes_in_place,       // returns the usable size
  releases,
  destroys_heap,  // frees every block of mimalloc's heap, which is its Block argument
  trims,
  sets_option,
  starts,  // a constructor of the allocator: what it maps is the heap
};

// The arguments of one call. Those that the function does not take are 0.
struct Request {
  uint64_t block = 0;
  uint64_t size = 0;  // times the count, or UINT64_MAX if that overflows
  uint64_t alignment = 0;
  uint64_t result_address = 0;
  uint64_t destination = 0;  // a buffer of the caller's. If there is one, nothing is allocated
};

constexpr size_t kSymbolNameBytes = 48;

struct EntryPoint {
  char name[kSymbolNameBytes];
  Shape shape;
  Call call;
  // A letter for each of the first arguments: Block, Size, Count, Alignment, Result, Destination, or - for others.
  char arguments[6];

  // `argument(index)` gives the value of an argument of the call.
  template <class Argument>
  constexpr Request decode(const Argument& argument) const {
    Request request;
    uint64_t count = 1;
    for (size_t index = 0; arguments[index] != 0; ++index) {
      if (arguments[index] == 'B') request.block = argument(index);
      if (arguments[index] == 'S') request.size = argument(index);
      if (arguments[index] == 'C') count = argument(index);
      if (arguments[index] == 'A') request.alignment = argument(index);
      if (arguments[index] == 'R') request.result_address = argument(index);
      if (arguments[index] == 'D') request.destination = argument(index);
    }
    if (__builtin_mul_overflow(request.size, count, &request.size)) request.size = UINT64_MAX;
    return request;
  }
};

// Another function of the allocator, without its prefix, that the shim needs to record a call of this shape. Or null.
constexpr const char* helper_for(Shape shape) {
  if (shape == Shape::reallocates_or_throws) return "realloc";
  return shape == Shape::destroys_heap ? "heap_visit_blocks" : nullptr;
}

}  // namespace mprofiler::allocators
