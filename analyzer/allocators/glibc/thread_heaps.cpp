#include "analyzer/allocators/glibc/thread_heaps.h"

#include <bit>

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// An arena's first heap begins with the arena's own state, which is larger than this; later heaps do not.
constexpr uint64_t kArenaStateSize = 2048;
constexpr uint64_t kSmallestChunk = 32;

// The nearest size to `assumed` at which each heap has a place of its own. 0 if there is none.
uint64_t heap_size_for(const std::vector<Region>& heaps, uint64_t assumed) {
  uint64_t least = page_size(), most = kAllAddresses.end;
  for (const Region& heap : heaps) {
    least = std::max(least, std::bit_ceil(heap.range.size()));
    most = std::min(most, heap.range.start & -heap.range.start);
  }
  return least <= most ? std::clamp(assumed, least, most) : 0;
}

}  // namespace

void ThreadHeaps::on_allocate(const Block& block, uint64_t index, uint64_t& thread_heap, ResidencyEstimate& pages) {
  const uint64_t start = start_of(block.address);
  // Only a damaged trace has a heap there, and in the links 0 means none.
  if (start == 0) return;
  const auto [entry, added] = heaps_.try_emplace(start, Heap{.end = start});
  Heap& heap = entry->second;
  if (added) {
    auto earlier = block.address - start < kArenaStateSize ? heaps_.find(thread_heap) : heaps_.end();
    if (earlier == entry) earlier = heaps_.end();
    while (earlier != heaps_.end() && earlier->second.next != 0) earlier = heaps_.find(earlier->second.next);
    if (earlier == heaps_.end()) {
      heap.arena = ++arena_count_;
    } else {
      heap.arena = earlier->second.arena;
      heap.previous = earlier->first;
      earlier->second.next = start;
      earlier->second.last_growth = index;
    }
  }
  thread_heap = start;
  if (block.end() < heap.used_end) return;
  heap.used_end = block.end();
  heap.top_freed = 0;
  if (block.end() > heap.end) {
    const uint64_t end = std::min(page_ceil(block.end()), start + heap_size_);
    pages.add_space({heap.end, end});
    heap.end = end;
    heap.last_growth = index;
  }
}

void ThreadHeaps::on_release(Range extent, bool merges, const TrimLimits& limits, BlockMap& blocks,
                             ResidencyEstimate& pages) {
  const auto entry = heaps_.find(start_of(extent.start));
  if (entry == heaps_.end()) return;
  Heap& heap = entry->second;
  if (extent.end >= heap.used_end) heap.top_freed = 1;
  if (merges && heap.top_freed != 0 && heap.next == 0) shrink(entry, limits, blocks, pages);
}

void ThreadHeaps::shrink(Entry entry, const TrimLimits& limits, BlockMap& blocks, ResidencyEstimate& pages) {
  while (entry != heaps_.end()) {
    const uint64_t start = entry->first;
    Heap& heap = entry->second;
    const Block* highest = blocks.last_in_use({start, start + heap_size_});
    heap.used_end = highest == nullptr ? start : highest->end();
    heap.top_freed = 0;
    std::vector<Block> none;
    blocks.erase({highest == nullptr ? start : highest->address + 1, start + heap_size_}, none);

    if (highest == nullptr && heap.previous != 0) {
      const uint64_t previous = heap.previous;
      pages.drop({start, heap.end}, blocks);
      remove(entry, blocks, pages);
      entry = heaps_.find(previous);
      continue;
    }
    const uint64_t kept = page_ceil(heap.used_end + limits.top_pad + kSmallestChunk);
    if (minus_or_zero(heap.end, heap.used_end) >= limits.trim_threshold && kept < heap.end) {
      pages.drop({kept, heap.end}, blocks);
      pages.remove_space({kept, heap.end}, blocks);
      heap.end = kept;
    }
    return;
  }
}

ThreadHeaps::Entry ThreadHeaps::remove(Entry entry, const BlockMap& blocks, ResidencyEstimate& pages) {
  const Heap& heap = entry->second;
  pages.remove_space({entry->first, heap.end}, blocks);
  if (const auto previous = heaps_.find(heap.previous); previous != heaps_.end()) previous->second.next = heap.next;
  if (const auto next = heaps_.find(heap.next); next != heaps_.end()) next->second.previous = heap.previous;
  return heaps_.erase(entry);
}

void ThreadHeaps::forget(Range range, const BlockMap& blocks, ResidencyEstimate& pages) {
  for (auto entry = heaps_.lower_bound(start_of(range.start)); entry != heaps_.end() && entry->first < range.end;) {
    entry = remove(entry, blocks, pages);
  }
}

void ThreadHeaps::adopt(const PageSample& sample, const BlockMap& blocks, ResidencyEstimate& pages) {
  if (!pages.try_spend(heaps_.size())) return;
  for (auto entry = heaps_.begin(); entry != heaps_.end();) {
    const Range window{entry->first, entry->first + heap_size_};
    Heap& heap = entry->second;
    uint64_t end = window.start;
    sample.resident.for_each(window, [&](Range run) { end = run.end; });
    // Blocks above the last resident page are unwritten, or were freed and their pages returned.
    const bool is_unmapped = sample.mapping_at(window.start) == nullptr;
    if (end < heap.used_end || is_unmapped) {
      heap.used_end = top_of_live(blocks, window);
      heap.top_freed = 1;
      if (heap.used_end == window.start && is_unmapped) {
        entry = remove(entry, blocks, pages);
        continue;
      }
      end = std::clamp(page_ceil(heap.used_end), end, window.end);
    }
    pages.add_space({heap.end, end});
    pages.remove_space({end, heap.end}, blocks);
    heap.end = end;

    ++entry;
  }
}

void ThreadHeaps::adopt(const Reading& reading, const BlockMap& blocks, ResidencyEstimate& pages) {
  std::vector<Region> regions = reading.regions;
  std::erase_if(regions,
                [](const Region& region) { return region.kind != Region::Kind::thread_heap || region.range.empty(); });
  const uint64_t heap_size = heap_size_for(regions, heap_size_);
  if (heap_size == 0 || !pages.try_spend(heaps_.size() + regions.size())) return;

  std::map<uint64_t, Heap> read;
  RangeSet space;
  for (const Region& region : regions) {
    const auto known = heaps_.find(start_of(region.range.start));
    const Block* highest = blocks.last_in_use(region.range);
    read[region.range.start] = {.end = region.range.end,
                                .used_end = highest != nullptr ? highest->end() : region.range.start,
                                .last_growth = known != heaps_.end() ? known->second.last_growth : 0,
                                .arena = region.arena};
    space.add(region.range);
  }
  for (const auto& [start, heap] : heaps_) {
    for (const Range gone : missing_from(space, {start, heap.end})) pages.remove_unused_space(gone, blocks);
  }
  for (const Region& region : regions) pages.add_space(region.range);
  heap_size_ = heap_size;
  heaps_ = std::move(read);
  link_heaps(std::move(regions));
}

// A reading shows only which heap of an arena is its last. The others follow the order in which they filled up, or else
// descend, as new mappings do.
void ThreadHeaps::link_heaps(std::vector<Region> ordered) {
  std::ranges::sort(ordered, {}, [&](const Region& region) {
    return std::tuple(region.arena, region.has_top, heaps_.at(region.range.start).last_growth, ~region.range.start);
  });
  for (size_t index = 0; index < ordered.size(); ++index) {
    arena_count_ = std::max(arena_count_, ordered[index].arena);
    if (index == 0 || ordered[index - 1].arena != ordered[index].arena) continue;
    heaps_.at(ordered[index].range.start).previous = ordered[index - 1].range.start;
    heaps_.at(ordered[index - 1].range.start).next = ordered[index].range.start;
  }
}

}  // namespace mprofiler::analyzer
