#pragma once

#include "tracer/inspect/glibc/structures.h"

namespace mprofiler::tracer::glibc {

// The links of the lists in thread caches and fast bins. Each is the first word of a block.
class ListLinks {
 public:
  explicit ListLinks(const Layout& layout) : are_mangled_(layout.has_mangled_links) {}

  // Where the layout does not say, the first list tells: mangled links, taken as they are, soon lead nowhere.
  // `link_offset` is how far into a chunk the list's links point.
  void learn_from(const Memory& memory, uint64_t first_chunk, uint64_t link_offset) {
    constexpr int kEnoughLinks = 16;
    if (are_mangled_) return;
    are_mangled_ = false;
    auto chunk = memory.read<Chunk>(first_chunk);
    const uint64_t size = chunk ? chunk->size() : 0;
    for (int count = 0; count < kEnoughLinks && chunk && chunk->forward != 0; ++count) {
      chunk = chunk->forward % kAlignment == 0 ? memory.read<Chunk>(chunk->forward - link_offset) : std::nullopt;
      if (chunk && chunk->size() != size) chunk.reset();
    }
    are_mangled_ = !chunk;
  }

  uint64_t next(uint64_t address, const Chunk& chunk) const {
    return chunk.forward ^ (are_mangled_.value_or(true) ? (address + kBlockOffset) >> 12 : 0);
  }

 private:
  std::optional<bool> are_mangled_;
};

}  // namespace mprofiler::tracer::glibc
