#pragma once

#include "analyzer/layout/block.h"

namespace mprofiler::analyzer {

// A stretch of addresses in which blocks lie.
struct Region {
  enum class Kind : uint8_t {
    brk_heap,     // the main arena, below the program break
    thread_heap,  // a heap of another arena
    mapped,       // blocks that have mappings of their own
    allocator,    // pages in which an allocator without such arenas has placed blocks
    pymalloc,     // arenas of Python's small objects
  };
  Range range;  // whole pages
  Kind kind = Kind::allocator;
  uint32_t arena = 0;        // 0 is the main arena
  bool has_top = false;      // its end is where its arena grows and shrinks
  uint64_t last_growth = 0;  // the index of the event at which its arena last needed more room

  bool is_arena() const { return kind == Kind::brk_heap || kind == Kind::thread_heap; }
};

inline const char* name_of(Region::Kind kind) {
  constexpr const char* kNames[] = {"brk_heap", "thread_heap", "mapped", "allocator", "pymalloc"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace mprofiler::analyzer
