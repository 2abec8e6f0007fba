#include "analyzer/layout/heap_layout.h"

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {

void HeapLayout::for_each_block_or_object(Range range, FunctionRef<void(const Block&, Range)> visit) const {
  auto arena = std::ranges::upper_bound(objects.arenas, range.start, {}, &Range::end);
  for (; arena != objects.arenas.end() && arena->start < range.end; ++arena) {
    if (range.start < arena->start) for_each_extent(blocks, {range.start, arena->start}, visit);
    for_each_extent(objects.blocks, range.within(*arena), visit);
    range.start = arena->end;
  }
  if (!range.empty()) for_each_extent(blocks, range, visit);
}

void HeapLayout::add_objects(ObjectLayout given) {
  objects = std::move(given);
  // Only a faulty trace has an arena within malloc's heap.
  std::erase_if(objects.arenas, [&](Range arena) {
    const auto above =
        std::ranges::upper_bound(regions, arena.start, {}, [](const Region& one) { return one.range.end; });
    return above != regions.end() && above->range.start < arena.end;
  });
  const size_t first = regions.size();
  for (const Range arena : objects.arenas) {
    if (regions.size() == first || regions.back().range.end != arena.start) {
      regions.push_back({.range = arena, .kind = Region::Kind::pymalloc});
    }
    regions.back().range.end = arena.end;
  }
  std::ranges::inplace_merge(regions, regions.begin() + first, {}, [](const Region& one) { return one.range.start; });
}

}  // namespace mprofiler::analyzer
