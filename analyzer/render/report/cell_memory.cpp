#include "analyzer/render/report/cell_memory.h"

#include <utility>

namespace mprofiler::analyzer {
namespace {

// Of all that the contents depend on.
uint64_t fingerprint_of(const HeapLayout& heap, const Region& part) {
  const BlockMap& blocks = heap.blocks_at(part.range.start);
  const Block* reaching = live_block_reaching(blocks, part.range.start);
  const Range entries{reaching != nullptr ? reaching->address : part.range.start, part.range.end + kLargestHeader};
  uint64_t print = absl::HashOf(part.kind, part.range.end, blocks.fingerprint(entries));
  heap.resident.for_each(part.range, [&](Range run) { print = absl::HashOf(print, run.start, run.end); });
  return print;
}

}  // namespace

void CellMemory::for_each_cell(const HeapLayout& heap, const Region& region, uint64_t cell_size,
                               FunctionRef<void(Range, const CellContents&)> visit) {
  // Several maps' worth, at some 200 bytes each.
  constexpr size_t kMostCells = 200'000;
  if (cells_measured_ > kMostCells) {
    strips_.clear();
    cells_measured_ = 0;
  }
  const uint64_t strip_size = std::max(cell_size, kMiB);
  Region part = region, cell = region;
  for (uint64_t start = region.range.start; start < region.range.end; start += strip_size) {
    part.range = region.range.within({start, start + strip_size});
    Strip& strip = strips_[{start, cell_size}];
    const uint64_t fingerprint = fingerprint_of(heap, part);
    if (strip.fingerprint != fingerprint) strip = {fingerprint};
    for (size_t index = 0; index * cell_size < part.range.size(); ++index) {
      cell.range = part.range.within({start + index * cell_size, start + (index + 1) * cell_size});
      if (index == strip.cells.size()) {
        strip.cells.push_back(measure(heap, cell));
        ++cells_measured_;
      }
      visit(cell.range, strip.cells[index]);
    }
  }
}

CellContents CellMemory::measure(const HeapLayout& heap, const Region& cell) {
  CellContents contents{.ledger = measure_region(heap, cell).ledger};
  uint64_t bytes = 0;
  double weighted_time = 0;
  for_each_extent(heap.blocks_at(cell.range.start), cell.range, [&](const Block& block, Range extent) {
    const SiteId site = sites_->of(block.stack);
    if (site_bytes_[index_of(site)] == 0) contents.sites.push_back(site);
    site_bytes_[index_of(site)] += extent.size();
    bytes += extent.size();
    weighted_time += static_cast<double>(extent.size()) * static_cast<double>(block.time);
  });
  std::pair<uint64_t, SiteId> largest{0, SiteId::unknown};
  for (const SiteId site : contents.sites)
    largest = std::max(largest, std::pair(std::exchange(site_bytes_[index_of(site)], 0), site));
  contents.largest = largest.second;
  if (bytes != 0) contents.mean_time = to_count(weighted_time / static_cast<double>(bytes));
  return contents;
}

}  // namespace mprofiler::analyzer
