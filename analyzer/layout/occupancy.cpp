#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

BlockSpan span_of(const Block& block) { return {.first = &block, .last = &block}; }

class OccupancyMeter {
 public:
  OccupancyMeter(Range range, FunctionRef<void(Range)> large_gap)
      : range_(range), covered_(range.start), large_gap_(large_gap) {}

  // Each span lies behind those before it. `large_gaps` are within it.
  void add(const BlockSpan& span, std::span<const Range> large_gaps = {}) {
    const uint64_t start = std::clamp(span.first->extent().start, range_.start, range_.end);
    close_pending(start);
    add_gap({covered_, start});
    total_.requested += span.requested;
    total_.free += span.free;
    total_.gaps += span.gaps;
    total_.largest_gap = std::max(total_.largest_gap, span.largest_gap);
    total_.blocks += span.blocks;
    pending_ = span.last;
    std::ranges::for_each(large_gaps, [&](Range gap) { note_if_large(gap); });
  }

  BlockSpan so_far(const Block* first) const {
    return {.first = first,
            .last = pending_,
            .blocks = total_.blocks,
            .requested = total_.requested,
            .free = total_.free,
            .gaps = total_.gaps,
            .largest_gap = total_.largest_gap};
  }

  Occupancy finish() {
    close_pending(range_.end);
    add_gap({covered_, range_.end});
    total_.free = std::min(total_.free, range_.size());
    total_.used = range_.size() - total_.free;
    total_.requested = std::min(total_.requested, total_.used);
    return total_;
  }

 private:
  void close_pending(uint64_t limit) {
    if (pending_ == nullptr) return;
    total_.requested +=
        Range{pending_->address, pending_->address + pending_->size()}.within({range_.start, limit}).size();
    covered_ = std::min(pending_->end(), limit);
  }

  void add_gap(Range gap) {
    if (gap.empty()) return;
    total_.free += gap.size();
    ++total_.gaps;
    total_.largest_gap = std::max(total_.largest_gap, gap.size());
    note_if_large(gap);
  }

  void note_if_large(Range gap) {
    if (const Range whole = gap.whole_pages(); !whole.empty()) {
      total_.free_in_whole_pages += whole.size();
      large_gap_(gap);
    }
  }

  Range range_;
  uint64_t covered_;
  FunctionRef<void(Range)> large_gap_;
  const Block* pending_ = nullptr;
  Occupancy total_;
};

BlockSpan span_of(const BlockMap::PageSummary& page, std::span<const Block> blocks) {
  return {.first = &blocks[page.first],
          .last = &blocks[page.last],
          .blocks = page.live_count,
          .requested = page.requested,
          .free = page.gap_bytes,
          .gaps = page.gap_count,
          .largest_gap = page.largest_gap};
}

}  // namespace

const Block* live_block_reaching(const BlockMap& blocks, uint64_t address) {
  // No entry starts inside a live block, so only the one just before an address can cover it.
  const Block* block = blocks.before(address);
  return block != nullptr && block->live() && block->end() > address ? block : nullptr;
}

const BlockSpan& span_of_leaf(const BlockMap& blocks, Range leaf, LeafNotes& notes) {
  if (notes.span) return *notes.span;
  const auto keep = [&](Range gap) { notes.large_gaps.push_back(gap); };
  std::optional<OccupancyMeter> meter;
  const Block* first = nullptr;
  blocks.for_each_summary(leaf, [&](const BlockMap::PageSummary& summary, std::span<const Block> in_page) {
    if (summary.live_count == 0) return;
    if (!meter) meter.emplace(Range{(first = &in_page[summary.first])->extent().start, leaf.end}, keep);
    meter->add(span_of(summary, in_page));
  });
  return notes.span.emplace(meter ? meter->so_far(first) : BlockSpan());
}

Occupancy measure_occupancy(const BlockMap& blocks, Range pages, FunctionRef<void(Range)> large_gap) {
  OccupancyMeter meter(pages, large_gap);
  uint64_t visited = 0;
  if (const Block* block = live_block_reaching(blocks, pages.start)) meter.add(span_of(*block));
  blocks.for_each_leaf(pages, [&](Range part, LeafNotes* notes) {
    if (notes != nullptr) {
      visited += notes->pages;
      if (const BlockSpan& span = span_of_leaf(blocks, part, *notes); span.first != nullptr)
        meter.add(span, notes->large_gaps);
      return;
    }
    blocks.for_each_summary(part, [&](const BlockMap::PageSummary& summary, std::span<const Block> in_page) {
      ++visited;
      if (summary.live_count != 0) meter.add(span_of(summary, in_page));
    });
  });
  blocks.for_each_live({pages.end, pages.end + kLargestHeader}, [&](const Block& block) {
    if (block.extent().start < pages.end) meter.add(span_of(block));
  });
  Occupancy occupancy = meter.finish();
  occupancy.pages_visited = visited;
  return occupancy;
}

uint64_t top_of_live(const BlockMap& blocks, Range range) {
  const Block* block = blocks.last_live_in(range);
  return block == nullptr ? range.start : block->end();
}

}  // namespace mprofiler::analyzer
