// The word before each block of glibc's: the size of its chunk, with flags in the three lowest bits.
#pragma once

#include <cstdint>

#include "logformat/allocators/call.h"
#include "logformat/support/processor.h"

namespace mprofiler::allocators {

class GlibcBlockHeader {
 public:
  static constexpr uint64_t kBytes = 8;

  static constexpr uint64_t address_for(uint64_t block) { return block - kBytes; }
  // Whether `block` lies where malloc puts a block that has a mapping of its own. This needs no read.
  static constexpr bool may_be_mapped(uint64_t block) { return block % kSmallestPage == 2 * kBytes; }

  explicit constexpr GlibcBlockHeader(uint64_t word) : word_(word) {}

  constexpr bool is_mapped() const { return (word_ & kIsMapped) != 0; }
  // A block in an arena may also use the first word of the next chunk.
  constexpr uint64_t usable() const { return (word_ & ~kFlags) - (is_mapped() ? 2 * kBytes : kBytes); }
  constexpr logformat::Placement placement() const {
    using logformat::Placement;
    if (is_mapped()) return Placement::mapped;
    return (word_ & kInThreadArena) != 0 ? Placement::thread_arena : Placement::main_arena;
  }

  // From 2.43 on, the size of a mapped chunk leaves out the last two words of its mapping. This counts them in.
  constexpr GlibcBlockHeader with_whole_mapping(uint64_t block) const {
    const bool is_short = is_mapped() && (block + usable() + 2 * kBytes) % kSmallestPage == 0;
    return GlibcBlockHeader(is_short ? word_ + 2 * kBytes : word_);
  }

  // Nearly every block passes this test, which is all that the shim's usual path can afford.
  constexpr bool is_usual_for(uint64_t size) const {
    return (word_ & (kIsMapped | kMisaligned)) == 0 && usable() - size < kUsualSlack;
  }

  // Whether malloc can have written this header for a request of `size` bytes. It hands out a block from a thread's
  // cache without reading the header, so an overrun of the block before can leave anything here.
  constexpr bool is_possible_for(uint64_t block, uint64_t size) const {
    constexpr uint64_t kLargestPage = 1 << 30;
    if ((word_ & kMisaligned) != 0 || usable() < size) return false;
    // A mapping ends with a page. A cache for large blocks may hand out one that is larger than needed.
    if (is_mapped()) return (block + usable()) % kSmallestPage == 0 && usable() - size < kLargestPage;
    return usable() - size < kUsualSlack + size;
  }

  // The header that malloc writes for `size` bytes in an arena.
  static constexpr GlibcBlockHeader for_request(uint64_t size, bool is_in_main_arena) {
    const uint64_t chunk = (size + kBytes + kAlignment - 1) / kAlignment * kAlignment;
    return GlibcBlockHeader((chunk < kSmallestChunk ? kSmallestChunk : chunk) |
                            (is_in_main_arena ? 0 : kInThreadArena));
  }

 private:
  static constexpr uint64_t kIsMapped = 2, kInThreadArena = 4, kFlags = 7, kMisaligned = 8;
  static constexpr uint64_t kAlignment = 16, kSmallestChunk = 32;
  // Rounding up, and a remainder that is too small to be split off.
  static constexpr uint64_t kUsualSlack = 2 * kSmallestChunk;

  uint64_t word_;
};

}  // namespace mprofiler::allocators
