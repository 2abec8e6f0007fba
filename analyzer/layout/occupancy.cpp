#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// A block that starts this far behind a range can have its header in it.
constexpr uint64_t kLargestHeader = 16;

// No entry starts inside a live block, so only the one just before an address can cover it.
const Block* live_block_reaching(const BlockMap& blocks, uint64_t address) {
  const Block* block = blocks.before(address);
  return block != nullptr && block->live() && block->end() > address ? block : nullptr;
}

class OccupancyMeter {
 public:
  OccupancyMeter(Range range, FunctionRef<void(Range)> large_gap)
      : range_(range), covered_(range.start), large_gap_(large_gap) {}

  // The live blocks from `first` to `last`, of which all but the last are summed up in `inner`.
  void add_run(const Block& first, const Block& last, const BlockMap::PageSummary& inner) {
    const uint64_t start = std::clamp(first.extent().start, range_.start, range_.end);
    close_pending(start);
    add_gap({covered_, start});
    total_.requested += inner.requested;
    total_.free += inner.gap_bytes;
    total_.gaps += inner.gap_count;
    total_.largest_gap = std::max<uint64_t>(total_.largest_gap, inner.largest_gap);
    total_.blocks += inner.live_count;
    pending_ = &last;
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

}  // namespace

Occupancy measure_occupancy(const BlockMap& blocks, Range pages, FunctionRef<void(Range)> large_gap) {
  OccupancyMeter meter(pages, large_gap);
  uint64_t visited = 0;
  if (const Block* block = live_block_reaching(blocks, pages.start)) meter.add_run(*block, *block, {});
  blocks.for_each_summary(pages, [&](const BlockMap::PageSummary& summary, std::span<const Block> in_page) {
    ++visited;
    if (summary.live_count != 0) meter.add_run(in_page[summary.first], in_page[summary.last], summary);
  });
  blocks.for_each_live({pages.end, pages.end + kLargestHeader}, [&](const Block& block) {
    if (block.extent().start < pages.end) meter.add_run(block, block, {});
  });
  Occupancy occupancy = meter.finish();
  occupancy.pages_visited = visited;
  return occupancy;
}

void for_each_extent(const BlockMap& blocks, Range range, FunctionRef<void(const Block&, Range)> visit) {
  const Block* pending = live_block_reaching(blocks, range.start);
  uint64_t covered = range.start;
  const auto close_pending = [&](uint64_t limit) {
    if (pending == nullptr) return;
    const Range part = pending->extent().within({covered, std::min(limit, range.end)});
    if (part.empty()) return;
    visit(*pending, part);
    covered = part.end;
  };
  blocks.for_each_live({range.start, range.end + kLargestHeader}, [&](const Block& block) {
    close_pending(block.extent().start);
    pending = &block;
  });
  close_pending(range.end);
}

uint64_t top_of_live(const BlockMap& blocks, Range range) {
  const Block* block = blocks.last_live_in(range);
  return block == nullptr ? range.start : block->end();
}

}  // namespace mprofiler::analyzer
