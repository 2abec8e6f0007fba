#include "analyzer/allocators/glibc/thread_heaps.h"

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

// An arena's first heap begins with the arena's own state, which is larger than this; later heaps do not.
constexpr uint64_t kArenaStateSize = 2048;
constexpr uint64_t kSmallestChunk = 32;

}  // namespace

void ThreadHeaps::on_allocate(const Block& block, uint64_t index, uint64_t& thread_heap, ResidencyEstimate& pages) {
  const uint64_t start = start_of(block.address);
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
    const uint64_t end = std::min(page_ceil(block.end()), start + kHeapSize);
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
    const Block* highest = blocks.last_in_use({start, start + kHeapSize});
    heap.used_end = highest == nullptr ? start : highest->end();
    heap.top_freed = 0;
    std::vector<Block> none;
    blocks.erase({highest == nullptr ? start : highest->address + 1, start + kHeapSize}, none);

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
    const Range window{entry->first, entry->first + kHeapSize};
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

}  // namespace mprofiler::analyzer
