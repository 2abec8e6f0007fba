#include "analyzer/allocators/glibc/glibc.h"
#include "analyzer/allocators/glibc/trim_blockers.h"

namespace mprofiler::analyzer {
namespace {

class GlibcGapRules : public GapRules {
 public:
  GlibcGapRules(const HeapLayout& heap, Charges& charges) : GapRules(charges), heap_(heap), blockers_(charges) {
    weigh_holes();
  }

  void on_gap(const Region& region, const Gap& gap, const Block* below, const Block* above) override {
    if (!region.is_arena()) return GapRules::on_gap(region, gap, below, above);
    if (region.has_top && above == nullptr) return blame_top(region, gap);
    blame_inner_gap(region, gap, below, above);
  }
  void on_block(const Region& region, const Block& block) override {
    if (region.is_arena()) blockers_.add_block(block);
  }
  void on_top() override { blockers_.close(true); }

 private:
  // The top's two ends each round to a page.
  static uint64_t top_rounding() { return 2 * page_size(); }

  // Which stretch of the growth log a gap dates from, if the arena has grown since: then requests did not fit it.
  std::optional<size_t> period_of_hole(const Region& region, const Gap& gap) const {
    const bool is_top = region.has_top && gap.range.end == region.range.end;
    if (!region.is_arena() || is_top || gap.occupied == 0 || gap.last_freed >= region.last_growth) return std::nullopt;
    const auto& log = heap_.history.growth;
    const auto later = std::partition_point(
        log.begin(), log.end(), [&](const GrowthLog::Entry& entry) { return entry.index <= gap.last_freed; });
    return later == log.begin() ? std::nullopt : std::optional<size_t>(later - log.begin() - 1);
  }

  // Had requests fitted the holes, that would have saved no more than what the heap has grown since.
  void weigh_holes() {
    const auto& log = heap_.history.growth;
    if (log.empty()) return;
    std::vector<uint64_t> hole_bytes(log.size());
    for (const Region& region : heap_.regions) {
      for_each_gap(heap_, region, [&](const Stretch& stretch) {
        const Gap gap(heap_, stretch.gap, stretch.below, stretch.block);
        if (const auto period = period_of_hole(region, gap)) hole_bytes[*period] += gap.resident;
      });
    }
    costly_share_.resize(log.size());
    uint64_t explained = 0;
    for (size_t period = log.size(); period-- > 0;) {
      const uint64_t growth = minus_or_zero(heap_.space.bytes(), log[period].size);
      const uint64_t costly = std::min(hole_bytes[period], minus_or_zero(growth, explained));
      if (costly != 0) costly_share_[period] = static_cast<double>(costly) / static_cast<double>(hole_bytes[period]);
      explained += costly;
    }
  }

  // The raise that first lifted the mmap threshold above `size`.
  const ThresholdRaise* raise_above(uint64_t size) const {
    const auto& raises = heap_.history.raises;
    const auto found = std::partition_point(raises.begin(), raises.end(),
                                            [&](const ThresholdRaise& raise) { return raise.threshold <= size; });
    return found == raises.end() ? nullptr : &*found;
  }

  void blame_inner_gap(const Region& region, const Gap& gap, const Block* below, const Block* above) {
    const auto period = period_of_hole(region, gap);
    const double hole_share = period ? costly_share_[*period] : 0;
    const auto resident = static_cast<double>(gap.resident), retained = static_cast<double>(gap.retained);
    // Beside a large gap, the ends that lie on pinned pages are not worth a mention.
    const unsigned pinned = gap.retained < gap.resident / 2 ? bit_of(Cause::pins_pages) : 0;
    const unsigned in_hole = hole_share > 0 ? bit_of(Cause::left_holes) : 0;
    const unsigned under_blocker = hole_share < 1 && retained > 0 ? bit_of(Cause::blocks_trim) : 0;

    double mappable_share = 0;
    gap.for_each_occupant([&](const Block& freed, double share) {
      const bool is_large = freed.extent().size() >= GlibcSettings::kDefaultThreshold;
      const ThresholdRaise* raise = is_large ? raise_above(freed.extent().size()) : nullptr;
      if (raise != nullptr) {
        mappable_share += share;
        charges_.add({.stack = raise->allocated_by,
                      .cause = Cause::raised_threshold,
                      .bytes = share * resident,
                      .exclusive = share * retained,
                      .arena = region.arena,
                      .overlaps = pinned | in_hole | under_blocker,
                      .raise = raise});
      }
      charges_.add({.stack = freed.stack,
                    .cause = Cause::left_holes,
                    .bytes = share * hole_share * resident,
                    .exclusive = raise == nullptr ? share * hole_share * retained : 0,
                    .arena = region.arena,
                    .overlaps = pinned | (raise == nullptr ? 0 : bit_of(Cause::raised_threshold)),
                    .by_realloc = freed.call == Call::realloc});
    });
    for (const Block* block : {below, above}) {
      if (block != nullptr && pinned != 0 && in_hole != 0) charges_.add_overlap(*block, Cause::left_holes);
    }
    if (under_blocker == 0) return;
    const double blocked = (1 - hole_share) * retained;
    blockers_.add_free({.bytes = blocked,
                        .exclusive = std::max(1 - mappable_share, 0.0) * blocked,
                        .arena = region.arena,
                        .overlaps = mappable_share > 0 ? bit_of(Cause::raised_threshold) : 0});
  }

  // Without a reading of the fast bins, it is the highest freed block if that would fit one.
  const Block* highest_fast_block(const Gap& gap) const {
    if (!heap_.reading) {
      const bool fits = gap.highest != nullptr && gap.highest->usable <= heap_.trim_limits.largest_fast_block;
      return fits ? gap.highest : nullptr;
    }
    const std::vector<Reading::Run>& runs = heap_.reading->freed;
    auto run = std::ranges::lower_bound(runs, gap.range.end, {}, &Reading::Run::address);
    while (run != runs.begin() && std::prev(run)->address >= gap.range.start) {
      --run;
      const logformat::BlockKind& kind = heap_.reading->record.kinds[run->kind];
      if (kind.state != logformat::BlockKind::State::deferred) continue;
      const Block* block = heap_.blocks.before(run->address + (run->count - 1) * kind.stride + 1);
      return block != nullptr && !block->live() && gap.range.contains(block->address) ? block : nullptr;
    }
    return nullptr;
  }

  // A cached block just under a thread's cache would block the trim by itself. Gives `cache` if there is none.
  const Block* cached_block_under(const Block& cache, const Gap& gap) const {
    const Range near{minus_or_zero(cache.address, TrimBlockers::kFewBlocks), cache.extent().start};
    const Block* cached = Gap(heap_, gap.range.within(near)).highest_cached;
    return cached != nullptr ? cached : &cache;
  }

  void blame_top(const Region& region, const Gap& gap) {
    const TrimLimits& limits = heap_.trim_limits;
    const uint64_t allowed = std::max(limits.trim_threshold, limits.top_pad) + top_rounding();
    const Block* blocker = gap.highest_cached;
    // glibc would have trimmed a top this large, so it must end above a block in a fast bin.
    const uint64_t top_start = blocker == nullptr ? gap.range.start : blocker->end();
    const Block* fast = highest_fast_block(gap);
    if (fast != nullptr && minus_or_zero(fast->end(), top_start) > allowed) blocker = fast;
    if (blocker == nullptr) return blame_free_top(region, gap, gap.retained);

    const Block* lowest = is_cache_structure(*blocker) ? cached_block_under(*blocker, gap) : blocker;
    const Gap under(heap_, gap.range.within({0, lowest->extent().start}));
    charges_.add_neighbours(under, nullptr, lowest);
    blame_inner_gap(region, under, nullptr, nullptr);
    if (lowest != blocker) blockers_.add_block(*lowest);
    blockers_.add_block(*blocker);
    blame_free_top(region, Gap(heap_, gap.range.within({blocker->end(), UINT64_MAX})), gap.retained - under.retained);
  }

  void blame_free_top(const Region& region, const Gap& top, uint64_t retained) {
    const uint64_t excess = minus_or_zero(retained, heap_.trim_limits.top_pad + top_rounding());
    const ThresholdRaise* raise = raise_above(top.range.size() / 2);
    if (raise == nullptr && !heap_.history.raises.empty()) raise = &heap_.history.raises.back();
    const auto raised = static_cast<double>(raise == nullptr ? 0 : excess);
    if (raise != nullptr) {
      charges_.add({.stack = raise->allocated_by,
                    .cause = Cause::raised_threshold,
                    .bytes = raised,
                    .exclusive = raised,
                    .arena = region.arena,
                    .raise = raise});
    }
    charges_.add_unblamed(&top, static_cast<double>(retained) - raised);
  }

  const HeapLayout& heap_;
  TrimBlockers blockers_;
  std::vector<double> costly_share_;  // of the holes of each period
};

}  // namespace

std::unique_ptr<GapRules> new_glibc_gap_rules(const HeapLayout& heap, Charges& charges) {
  return std::make_unique<GlibcGapRules>(heap, charges);
}

}  // namespace mprofiler::analyzer
