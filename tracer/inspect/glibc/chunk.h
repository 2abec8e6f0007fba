#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "logformat/support/page_size.h"
#include "tracer/os/memory.h"

namespace mprofiler::tracer::glibc {

constexpr uint64_t kAlignment = 16, kSmallestChunk = 32;
constexpr uint64_t kBlockOffset = 16;  // from a chunk to what malloc returns

constexpr uint64_t round_up(uint64_t number, uint64_t step) { return (number + step - 1) / step * step; }

// The first four words of a chunk.
struct Chunk {
  static constexpr uint64_t kFollowsUsed = 1, kIsMapped = 2, kInThreadArena = 4, kMisaligned = 8;

  uint64_t previous_size = 0;  // only if the chunk before is free; a mapped chunk has its offset in the mapping here
  uint64_t head = 0;
  uint64_t forward = 0, back = 0;  // only if it is free

  uint64_t size() const { return head & ~uint64_t{7}; }
  bool has(uint64_t flags) const { return (head & flags) != 0; }
};

// Reads ahead of a walk through ascending addresses: far where the chunks lie close together, and hardly at all where
// that would only copy the inside of large blocks.
class ChunkWindow {
 public:
  explicit ChunkWindow(const Memory& memory) : memory_(memory) {}

  // Null if they cannot be read. They are valid until the next call.
  const char* bytes_at(uint64_t address, size_t size) {
    const bool is_held = address >= start_ && size <= held_ && address - start_ <= held_ - size;
    if (!is_held && !load(address, size)) return nullptr;
    last_ = address;
    return &bytes_[address - start_];
  }

  // Links that lie on a page which cannot be read are 0.
  bool read(uint64_t address, Chunk& chunk) {
    if (const char* bytes = bytes_at(address, sizeof chunk)) {
      std::memcpy(&chunk, bytes, sizeof chunk);
      return true;
    }
    chunk = {};
    return memory_.read(address, &chunk, kBlockOffset);
  }

 private:
  // Copying this much takes about as long as another read.
  static constexpr uint64_t kLongStep = 2 * kSmallestPage;
  // More would not stay in the processor's cache.
  static constexpr size_t kFarthestAhead = 256 << 10;

  bool load(uint64_t address, size_t size) {
    const uint64_t step = address > last_ ? address - last_ : last_ - address;
    ahead_ = step > kLongStep ? 0 : std::min(2 * ahead_ + kSmallestPage, kFarthestAhead);
    if (bytes_.size() < size + ahead_) bytes_.resize(size + ahead_);
    start_ = address;
    held_ = memory_.read_some(address, bytes_.data(), size + ahead_);
    return held_ >= size;
  }

  const Memory& memory_;
  std::vector<char> bytes_;
  uint64_t start_ = 0, last_ = 0;
  size_t held_ = 0, ahead_ = 0;
};

}  // namespace mprofiler::tracer::glibc
