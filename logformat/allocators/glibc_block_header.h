// The word before each block of glibc's: the size of its chunk, with flags in the three lowest bits.
#pragma once

#include <cstdint>

#include "logformat/allocators/call.h"
#include "logformat/support/page_size.h"

namespace mprofiler::allocators {

class GlibcBlockHeader {
 public:
  static constexpr uint64_t kBytes = 8;

  static constexpr uint64_t address_for(uint64_t block) { return block - kBytes; }
  // Whether `block` lies where malloc puts a block that has a mapping of its own. This needs no read.
  static constexpr bool may_be_mapped(uint64_t block) { return block % kPageSize == 2 * kBytes; }

  explicit constexpr GlibcBlockHeader(uint64_t word) : word_(word) {}

  constexpr bool is_mapped() const { return (word_ & kIsMapped) != 0; }
  // A block in an arena may also use the first word of the next chunk.
  constexpr uint64_t usable() const { return (word_ & ~kFlags) - (is_mapped() ? 2 * kBytes : kBytes); }
  constexpr logformat::Placement placement() const {
    using logformat::Placement;
    if (is_mapped()) return Placement::mapped;
    return (word_ & kInThreadArena) != 0 ? Placement::thread_arena : Placement::main_arena;
  }

 private:
  static constexpr uint64_t kIsMapped = 2, kInThreadArena = 4, kFlags = 7;

  uint64_t word_;
};

}  // namespace mprofiler::allocators
