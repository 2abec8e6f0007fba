#include "analyzer/render/report/cell_memory.h"

#include <utility>

namespace mprofiler::analyzer {
namespace {

// Of all that the contents depend on.
uint64_t fingerprint_of(const HeapLayout& heap, const Region& cell) {
  const BlockMap& blocks = heap.blocks_at(cell.range.start);
  const Block* reaching = live_block_reaching(blocks, cell.range.start);
  const Range entries{reaching != nullptr ? reaching->address : cell.range.start, cell.range.end + kLargestHeader};
  uint64_t print = absl::HashOf(cell.kind, blocks.fingerprint(entries));
  heap.resident.for_each(cell.range, [&](Range run) { print = absl::HashOf(print, run.start, run.end); });
  return print;
}

}  // namespace

const CellContents& CellMemory::of(const HeapLayout& heap, const Region& cell) {
  // Several maps' worth, at some 200 bytes each.
  constexpr size_t kMostCells = 200'000;
  if (by_range_.size() == kMostCells) by_range_.clear();
  Entry& entry = by_range_[{cell.range.start, cell.range.end}];
  const uint64_t fingerprint = fingerprint_of(heap, cell);
  if (entry.fingerprint != fingerprint) entry = {fingerprint, measure(heap, cell)};
  return entry.contents;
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
