#include "analyzer/analysis/blame.h"

#include "analyzer/analysis/blame_sheet.h"
#include "analyzer/analysis/pinned_pages.h"

namespace mprofiler::analyzer {
namespace {

void blame_region(const HeapLayout& heap, const Region& region, GapRules& rules, BlameSheet& sheet) {
  PinnedPages pinned(heap, sheet, region.arena);
  for_each_stretch(heap, region, [&](const Stretch& stretch) {
    if (stretch.block != nullptr) sheet.add_live(*stretch.block);
    if (region.kind == Region::Kind::mapped) return;
    if (const Gap gap(heap, stretch.gap); gap.resident != 0) {
      sheet.add_neighbours(gap, stretch.below, stretch.block);
      rules.on_gap(region, gap, stretch.below, stretch.block);
    }
    if (stretch.block == nullptr) return;
    pinned.add(stretch.block->stack, stretch.extent);
    rules.on_block(region, *stretch.block);
  });
  pinned.close_page();
  if (region.has_top) rules.on_top();
}

}  // namespace

const char* name_of(Cause cause) {
  constexpr const char* kNames[] = {"pins_pages", "blocks_trim", "raised_threshold", "left_holes"};
  return kNames[static_cast<size_t>(cause)];
}

Blame assign_blame(const HeapLayout& heap, const Analysis& analysis, uint64_t time) {
  BlameSheet sheet(analysis.sites(), time);
  const auto rules = analysis.allocator_of(heap.process).new_gap_rules(heap, sheet);
  std::vector<Region> regions = heap.regions;
  // An arena's top is in its last heap; the kernel hands out the earlier ones from high to low.
  std::ranges::sort(regions, {},
                    [](const Region& one) { return std::tuple(one.arena, one.has_top, ~one.range.start); });
  for (const Region& region : regions) blame_region(heap, region, *rules, sheet);
  rules->on_top();
  return sheet.finish();
}

}  // namespace mprofiler::analyzer
