// A gap is a free run between live blocks. The freed blocks in it tell who left it.
#pragma once

#include "analyzer/layout/heap_layout.h"
#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {

struct Gap {
  Gap(const HeapLayout& heap, Range addresses);

  // Calls `visit(block, share)` for the freed blocks that lay here. The shares add up to 1 if there are any.
  template <class Visit>
  void for_each_occupant(const Visit& visit) const {
    if (occupied == 0) return;
    scan([&](const Block& block, uint64_t bytes) {
      visit(block, static_cast<double>(bytes) / static_cast<double>(occupied));
    });
  }

  const BlockMap* blocks;
  Range range;
  uint64_t resident = 0;    // bytes
  uint64_t retained = 0;    // those on whole pages
  uint64_t occupied = 0;    // by the freed blocks that are remembered; 0 if nothing is resident
  uint64_t last_freed = 0;  // the index of the last release
  const Block* highest = nullptr;
  const Block* highest_cached = nullptr;

 private:
  void scan(FunctionRef<void(const Block&, uint64_t)> visit) const;
};

// A live block and the gap below it. A region's last stretch has no block, only the gap up to the region's end.
struct Stretch {
  Range gap;  // may be empty
  const Block* below = nullptr;
  const Block* block = nullptr;
  Range extent;  // of `block`, within the region
};

template <class Visit>
void for_each_stretch(const HeapLayout& heap, const Region& region, const Visit& visit) {
  const Block* below = nullptr;
  uint64_t covered = region.range.start;
  for_each_extent(heap.blocks_at(region.range.start), region.range, [&](const Block& block, Range extent) {
    visit(Stretch{.gap = {covered, extent.start}, .below = below, .block = &block, .extent = extent});
    below = &block;
    covered = extent.end;
  });
  visit(Stretch{.gap = {covered, region.range.end}, .below = below});
}

}  // namespace mprofiler::analyzer
