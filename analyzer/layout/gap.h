// A gap is a free run between live blocks. The freed blocks in it tell who left it.
#pragma once

#include "analyzer/layout/heap_layout.h"
#include "analyzer/layout/occupancy.h"
#include "analyzer/layout/solid_run.h"

namespace mprofiler::analyzer {

struct Gap {
  // `below` and `above` may be null. They are the live blocks on either side, which spare it a search.
  Gap(const HeapLayout& heap, Range addresses, const Block* below = nullptr, const Block* above = nullptr);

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
  // Each freed block with its bytes in the gap.
  template <class Visit>
  void scan(const Visit& visit) const {
    const Block* pending = nullptr;
    const auto close_pending = [&](uint64_t limit) {
      if (pending == nullptr) return;
      if (const Range part = pending->extent().within({range.start, limit}); !part.empty())
        visit(*pending, part.size());
    };
    const auto scan_page = [&](std::span<const Block> page) {
      for (const Block& block : page) {
        if (block.live()) continue;
        close_pending(block.extent().start);
        pending = &block;
      }
    };
    if (entries_) {
      scan_page(*entries_);
    } else {
      blocks->for_each_page(range, scan_page);
    }
    close_pending(range.end);
  }

  std::optional<std::span<const Block>> entries_;  // if the blocks beside it lie in one page, as most do
};

// A live block and the gap below it. A region's last stretch has no block, only the gap up to the region's end.
struct Stretch {
  Range gap;  // may be empty
  const Block* below = nullptr;
  const Block* block = nullptr;
  Range extent;  // of `block`, within the region
};

// The blocks of a solid run are left out if `take` returns true for it; none of them has a gap beside it.
template <class Visit>
void for_each_stretch(
    const HeapLayout& heap, const Region& region, const Visit& visit,
    FunctionRef<bool(const SolidRun&)> take = [](const SolidRun&) { return false; }) {
  const BlockMap& blocks = heap.blocks_at(region.range.start);
  const Block* below = nullptr;
  uint64_t covered = region.range.start;
  const auto visit_part = [&](Range part) {
    for_each_extent(blocks, part, [&](const Block& block, Range extent) {
      visit(Stretch{.gap = {covered, extent.start}, .below = below, .block = &block, .extent = extent});
      below = &block;
      covered = extent.end;
    });
  };
  split_at_solid_runs(blocks, region.range, visit_part, [&](const SolidRun& run) {
    if (!take(run)) return false;
    covered = run.range.end;
    return true;
  });
  visit(Stretch{.gap = {covered, region.range.end}, .below = below});
}

// The gaps that are not empty.
template <class Visit>
void for_each_gap(const HeapLayout& heap, const Region& region, const Visit& visit) {
  const auto visit_gap = [&](const Stretch& stretch) {
    if (!stretch.gap.empty()) visit(stretch);
  };
  for_each_stretch(heap, region, visit_gap, [](const SolidRun&) { return true; });
}

}  // namespace mprofiler::analyzer
