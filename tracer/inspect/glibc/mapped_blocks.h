#pragma once

#include "tracer/inspect/glibc/structures.h"
#include "tracer/inspect/glibc/unclaimed_memory.h"

namespace mprofiler::tracer::glibc {

// A block with a mapping of its own.
struct MappedBlock {
  AddressSpan mapping;
  uint64_t chunk = 0;  // further in than the mapping's start if the block is aligned
  uint64_t chunk_size = 0;
};

// A block reaches to the mapping's end, or a word into the tail.
inline logformat::BlockKind kind_of_mapped(uint64_t chunk_size, logformat::BlockKind::State state,
                                           const Layout& layout) {
  const uint64_t usable = chunk_size - kBlockOffset + (layout.mapping_tail != 0 ? 8 : 0);
  return {.usable = usable, .stride = usable + kBlockOffset, .placement = logformat::Placement::mapped, .state = state};
}

// Looks for their headers, and holds them against malloc's totals. What is in doubt is reported and left out.
std::vector<MappedBlock> find_mapped_blocks(const MallocState& state, const UnclaimedMemory& unclaimed);

}  // namespace mprofiler::tracer::glibc
