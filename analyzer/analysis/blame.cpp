#include "analyzer/analysis/blame.h"

#include "analyzer/analysis/blame_sheet.h"

namespace mprofiler::analyzer {
namespace {

// The pages that a block at this address keeps from being returned: its slab, if a reading shows one, or else its page.
Range pages_held_at(const HeapLayout& heap, uint64_t address) {
  const Range slab = heap.reading ? heap.reading->slab_at(address) : Range();
  return slab.empty() ? Range{address, address + 1}.touched_pages() : slab;
}

// Splits the free resident bytes of each page or slab among its live blocks.
class PinnedPages {
 public:
  PinnedPages(const HeapLayout& heap, BlameSheet& sheet, uint32_t arena)
      : heap_(&heap), resident_(heap.resident), sheet_(&sheet), arena_(arena) {}

  // Extents must come in ascending order.
  void add(StackId stack, Range extent) {
    move_to(extent.start);
    add_share(stack, extent.within(pages_));
    if (extent.end <= pages_.end) return;
    move_to(extent.end - 1);
    add_share(stack, extent.within(pages_));
  }

  void close_pages() {
    if (const uint64_t free = minus_or_zero(resident_.in(pages_), resident_used_); free != 0) {
      const double free_per_byte = static_cast<double>(free) / static_cast<double>(used_);
      for (const StackWeight& share : shares_) {
        const double bytes = free_per_byte * static_cast<double>(share.weight);
        sheet_->add(
            {.stack = share.stack, .cause = Cause::pins_pages, .bytes = bytes, .exclusive = bytes, .arena = arena_});
      }
    }
    shares_.clear();
    used_ = resident_used_ = 0;
  }

 private:
  void move_to(uint64_t address) {
    if (pages_.contains(address)) return;
    close_pages();
    pages_ = pages_held_at(*heap_, address);
  }

  void add_share(StackId stack, Range part) {
    if (part.empty()) return;
    if (shares_.empty() || shares_.back().stack != stack) shares_.push_back({stack});
    shares_.back().weight += part.size();
    used_ += part.size();
    resident_used_ += resident_.in(part);
  }

  const HeapLayout* heap_;
  ResidentBytes resident_;
  BlameSheet* sheet_;
  uint32_t arena_;
  Range pages_;
  uint64_t used_ = 0, resident_used_ = 0;
  std::vector<StackWeight> shares_;
};

// The free pages of a slab are blamed on its blocks, so the allocator's rules see only the rest of a gap.
Range outside_held_slabs(const HeapLayout& heap, const Stretch& stretch) {
  Range gap = stretch.gap;
  if (stretch.below != nullptr) gap.start = std::max(gap.start, heap.reading->slab_at(gap.start - 1).end);
  const Range slab_above = stretch.block != nullptr ? heap.reading->slab_at(gap.end) : Range();
  if (!slab_above.empty()) gap.end = slab_above.start;
  return gap;
}

void blame_region(const HeapLayout& heap, const Region& region, GapRules& rules, BlameSheet& sheet) {
  PinnedPages pinned(heap, sheet, region.arena);
  ResidentBytes resident(heap.resident);
  const bool has_slabs = heap.reading && !heap.reading->slabs.empty();
  for_each_stretch(heap, region, [&](const Stretch& stretch) {
    if (const Block* block = stretch.block) {
      sheet.add_live(*block, resident.in({block->address, block->address + block->size()}));
    }
    if (region.kind == Region::Kind::mapped) return;
    if (const Gap gap(heap, stretch.gap); gap.resident != 0) {
      sheet.add_neighbours(gap, stretch.below, stretch.block);
      rules.on_gap(region, has_slabs ? Gap(heap, outside_held_slabs(heap, stretch)) : gap, stretch.below,
                   stretch.block);
    }
    if (stretch.block == nullptr) return;
    pinned.add(stretch.block->stack, stretch.extent);
    rules.on_block(region, *stretch.block);
  });
  pinned.close_pages();
  if (region.has_top) rules.on_top();
}

}  // namespace

const char* name_of(Cause cause) {
  constexpr const char* kNames[] = {"pins_pages", "blocks_trim", "raised_threshold",
                                    "left_holes", "live_data",   "not_purged"};
  return kNames[static_cast<size_t>(cause)];
}

std::vector<Finding> Blame::all() const {
  std::vector<Finding> merged;
  std::ranges::merge(findings, holdings, std::back_inserter(merged), std::greater(), &Finding::bytes, &Finding::bytes);
  return merged;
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
