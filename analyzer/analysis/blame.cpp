#include "analyzer/analysis/blame.h"

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/analysis/blame_sheet.h"

namespace mprofiler::analyzer {
namespace {

// The pages that a block at this address keeps from being returned: its slab or Python's arena, or else its page.
Range pages_held_at(const HeapLayout& heap, uint64_t address) {
  if (const Range arena = heap.objects.arena_at(address); !arena.empty()) return arena;
  const Range slab = heap.reading ? heap.reading->slab_at(address) : Range();
  return slab.empty() ? Range{address, address + 1}.touched_pages() : slab;
}

// Samples name whatever happens to lie on a page, and a young block in a hole would not have kept that page by itself.
// So where stacks are estimated, a page is blamed on its oldest blocks only.
class Seniority {
 public:
  // Blocks from before the recording come first. Other blocks of unknown age are never excused, and excuse no others.
  static constexpr uint64_t kBeforeRecording = 0, kUnknown = UINT64_MAX;

  Seniority(const HeapLayout& heap, const BlockMap& blocks, const Trace& trace) : applies_(heap.stacks_are_estimated) {
    if (!applies_) return;
    blocks.for_each_live(kAllAddresses, [&](const Block& block) {
      if (block.call != Call::none) last_birth_ = std::max(last_birth_, birth_of(block));
    });
    if (has_unrecorded_past(trace, heap.process)) birth_without_call_ = kBeforeRecording;
  }

  uint64_t birth_of(const Block& block) const {
    return applies_ && block.call != Call::none ? block.time + 1 : birth_without_call_;
  }

  bool excuses(uint64_t birth, uint64_t oldest) const {
    // Blocks whose ages differ by less than this part were made together.
    constexpr uint64_t kSameAge = 16;
    if (birth == kUnknown) return false;
    return birth - oldest > (oldest == kBeforeRecording ? 0 : (last_birth_ - oldest) / kSameAge);
  }

 private:
  bool applies_;
  uint64_t birth_without_call_ = kUnknown;
  uint64_t last_birth_ = 0;  // ages are taken then, so that a pause before the reading does not make them alike
};

// Splits the free resident bytes of each page or slab among its live blocks.
class PinnedPages {
 public:
  PinnedPages(const HeapLayout& heap, const Seniority& seniority, BlameSheet& sheet)
      : heap_(&heap), seniority_(&seniority), resident_(heap.resident), sheet_(&sheet) {}

  // Extents must come in ascending order.
  void add(const Block& block, Range extent) {
    move_to(extent.start);
    add_share(block, extent.within(pages_));
    if (extent.end <= pages_.end) return;
    move_to(extent.end - 1);
    add_share(block, extent.within(pages_));
  }

  void close_pages() {
    if (const uint64_t free = minus_or_zero(resident_.in(pages_), resident_used_); free != 0) {
      std::erase_if(shares_, [&](const Share& share) { return seniority_->excuses(share.birth, oldest_); });
      uint64_t used = 0;
      for (const Share& share : shares_) used += share.bytes;
      const double free_per_byte = static_cast<double>(free) / static_cast<double>(used);
      for (const Share& share : shares_) {
        sheet_->add_pinned(share.stack, free_per_byte * static_cast<double>(share.bytes));
      }
    }
    shares_.clear();
    resident_used_ = 0;
    oldest_ = Seniority::kUnknown;
  }

 private:
  struct Share {
    StackId stack = StackId::none;
    uint64_t birth = 0, bytes = 0;
  };

  void move_to(uint64_t address) {
    if (pages_.contains(address)) return;
    close_pages();
    pages_ = pages_held_at(*heap_, address);
  }

  void add_share(const Block& block, Range part) {
    if (part.empty()) return;
    const uint64_t birth = seniority_->birth_of(block);
    if (shares_.empty() || shares_.back().stack != block.stack || shares_.back().birth != birth) {
      shares_.push_back({.stack = block.stack, .birth = birth});
    }
    shares_.back().bytes += part.size();
    oldest_ = std::min(oldest_, birth);
    resident_used_ += resident_.in(part);
  }

  const HeapLayout* heap_;
  const Seniority* seniority_;
  ResidentBytes resident_;
  BlameSheet* sheet_;
  Range pages_;
  uint64_t resident_used_ = 0, oldest_ = Seniority::kUnknown;
  std::vector<Share> shares_;
};

// The free pages of a slab are blamed on its blocks, so the allocator's rules see only the rest of a gap.
Range outside_held_slabs(const HeapLayout& heap, const Region& region, const Stretch& stretch) {
  Range gap = stretch.gap;
  if (region.kind == Region::Kind::pymalloc) return gap == region.range ? gap : Range();
  if (stretch.below != nullptr) gap.start = std::max(gap.start, heap.reading->slab_at(gap.start - 1).end);
  const Range slab_above = stretch.block != nullptr ? heap.reading->slab_at(gap.end) : Range();
  if (!slab_above.empty()) gap.end = slab_above.start;
  return gap;
}

BlameSheet::BlockBytes weigh_block(const Region& region, const Stretch& stretch, ResidentBytes& resident) {
  const Block& block = *stretch.block;
  const uint64_t taken = resident.in(stretch.extent);
  const bool is_whole = taken == block.extent().size();
  const uint64_t live = is_whole ? block.size() : resident.in({block.address, block.address + block.size()});
  BlameSheet::BlockBytes bytes{.live = live, .overhead = minus_or_zero(taken, live)};
  if (stretch.gap.empty() || region.kind == Region::Kind::pymalloc) return bytes;
  if (region.kind == Region::Kind::mapped) {
    bytes.overhead += resident.in(stretch.gap);
  } else if (block.is_overaligned() && stretch.gap.size() < 2 * block.alignment()) {
    bytes.padding = resident.in(stretch.gap);
  } else if (block.placement == Placement::unknown && stretch.below != nullptr &&
             stretch.below->usable == block.usable && stretch.gap.size() < block.usable) {
    bytes.slab_end = resident.in(stretch.gap);
  }
  return bytes;
}

void blame_region(const HeapLayout& heap, const Region& region, const Seniority& seniority, GapRules& rules,
                  BlameSheet& sheet) {
  PinnedPages pinned(heap, seniority, sheet);
  ResidentBytes resident(heap.resident);
  const bool has_slabs = region.kind == Region::Kind::pymalloc || (heap.reading && !heap.reading->slabs.empty());
  const auto blame_stretch = [&](const Stretch& stretch) {
    if (stretch.block != nullptr) sheet.add_live(*stretch.block, weigh_block(region, stretch, resident));
    if (region.kind == Region::Kind::mapped) return;
    if (const Gap gap(heap, stretch.gap, stretch.below, stretch.block); gap.resident != 0) {
      sheet.add_neighbours(gap, stretch.below, stretch.block);
      rules.on_gap(region, has_slabs ? Gap(heap, outside_held_slabs(heap, region, stretch)) : gap, stretch.below,
                   stretch.block);
    }
    if (stretch.block == nullptr) return;
    pinned.add(*stretch.block, stretch.extent);
    rules.on_block(region, *stretch.block);
  };
  for_each_stretch(heap, region, blame_stretch, [&](const SolidRun& run) {
    if (has_slabs || region.kind == Region::Kind::mapped || resident.in(run.range) != run.range.size() ||
        !sheet.add_live(run))
      return false;
    // Its pages have nothing to share out, so any block can stand for all.
    pinned.add(*run.shares.front().first, run.range);
    for (const SolidRun::Share& share : run.shares) rules.on_block(region, share.as_one);
    return true;
  });
  pinned.close_pages();
  sheet.charge_pinned(region.arena);
  if (region.has_top) rules.on_top();
}

// `regions` are all of that allocator.
Blame blame_allocator(const HeapLayout& heap, const Allocator& allocator, std::vector<Region> regions,
                      const Analysis& analysis, uint64_t time) {
  const bool is_of_objects = &allocator == &pymalloc_allocator();
  BlameSheet sheet(analysis, time, is_of_objects);
  const bool is_understood = allocator.understands(analysis.trace().process(heap.process), heap);
  const auto rules = is_understood ? allocator.new_gap_rules(heap, sheet) : std::make_unique<GapRules>(sheet);
  // An arena's top is in its last heap; the kernel hands out the earlier ones from high to low.
  std::ranges::sort(regions, {},
                    [](const Region& one) { return std::tuple(one.arena, one.has_top, ~one.range.start); });
  const Seniority seniority(heap, is_of_objects ? heap.objects.blocks : heap.blocks, analysis.trace());
  for (const Region& region : regions) blame_region(heap, region, seniority, *rules, sheet);
  rules->on_top();
  Blame blame = sheet.finish();
  if (!heap.stacks_are_estimated) return blame;
  // Too few freed blocks are known to compare their bytes with the live ones.
  for (Finding& finding : blame.findings)
    finding.survivors = finding.neighbour && finding.neighbour->site == finding.site;
  return blame;
}

}  // namespace

Blame blame_objects(const HeapLayout& heap, const Analysis& analysis, uint64_t time) {
  std::vector<Region> arenas;
  for (const Range arena : heap.objects.arenas) {
    if (heap.resident.bytes_in(arena) == 0) continue;
    arenas.push_back({.range = arena, .kind = Region::Kind::pymalloc, .arena = static_cast<uint32_t>(arenas.size())});
  }
  return blame_allocator(heap, pymalloc_allocator(), std::move(arenas), analysis, time);
}

Blame assign_blame(const HeapLayout& heap, const Analysis& analysis, uint64_t time) {
  std::vector<Region> regions = heap.regions;
  std::erase_if(regions, [](const Region& region) { return region.kind == Region::Kind::pymalloc; });
  Blame blame = blame_allocator(heap, analysis.allocator_of(heap.process), std::move(regions), analysis, time);
  if (heap.objects.arenas.empty()) return blame;

  const Blame objects = blame_objects(heap, analysis, time);
  for (const auto list : {&Blame::findings, &Blame::holdings}) {
    std::ranges::copy(objects.*list, std::back_inserter(blame.*list));
    rank(blame.*list);
  }
  blame.unblamed += objects.unblamed;
  std::ranges::copy(objects.taken, std::back_inserter(blame.taken));
  std::ranges::copy(objects.waste.stacks, std::back_inserter(blame.waste.stacks));
  blame.waste = Profile::of(Metric::waste, std::move(blame.waste.stacks));
  return blame;
}

}  // namespace mprofiler::analyzer
