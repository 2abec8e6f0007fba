#include "analyzer/analysis/blame.h"

#include "analyzer/analysis/blame_sheet.h"

namespace mprofiler::analyzer {
namespace {

// Splits each page's free bytes among its live blocks.
class PinnedPages {
 public:
  PinnedPages(const HeapLayout& heap, BlameSheet& sheet, uint32_t arena)
      : heap_(&heap), sheet_(&sheet), arena_(arena) {}

  // Extents must come in ascending order.
  void add(StackId stack, Range extent) {
    const uint64_t first_end = std::min(extent.end, page_floor(extent.start) + kPageSize);
    add_to_page(stack, {extent.start, first_end});
    if (extent.end > first_end) add_to_page(stack, {page_floor(extent.end), extent.end});
  }

  void close_page() {
    if (used_ != 0 && used_ < kPageSize && heap_->resident.contains(page_)) {
      const double free_per_byte = static_cast<double>(kPageSize - used_) / static_cast<double>(used_);
      for (const StackWeight& share : shares_) {
        const double bytes = free_per_byte * static_cast<double>(share.weight);
        sheet_->add(
            {.stack = share.stack, .cause = Cause::pins_pages, .bytes = bytes, .exclusive = bytes, .arena = arena_});
      }
    }
    shares_.clear();
    used_ = 0;
  }

 private:
  void add_to_page(StackId stack, Range part) {
    if (page_floor(part.start) != page_) close_page();
    page_ = page_floor(part.start);
    if (shares_.empty() || shares_.back().stack != stack) shares_.push_back({stack});
    shares_.back().weight += part.size();
    used_ += part.size();
  }

  const HeapLayout* heap_;
  BlameSheet* sheet_;
  uint32_t arena_;
  uint64_t page_ = 0, used_ = 0;
  std::vector<StackWeight> shares_;
};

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
