// The heaps of glibc's non-main arenas. They grow and shrink by calls that the trace does not hold, so this follows
// glibc's rules between residency samples and is put right at each, and more fully at a reading.
#pragma once

#include <map>

#include "analyzer/allocators/interface/residency_estimate.h"
#include "analyzer/layout/heap_layout.h"

namespace mprofiler::analyzer {

class ThreadHeaps {
 public:
  // Each heap has this much room, and starts at a multiple of it. With `hugetlb`, it is four huge pages instead.
  static constexpr uint64_t kUsualHeapSize = 64 * kMiB;

  struct Heap {
    uint64_t end = 0;          // of its pages
    uint64_t used_end = 0;     // no block reaches above this
    uint64_t previous = 0;     // the start of the arena's heap before it, or 0
    uint64_t next = 0;         // and after it. Only the last heap of an arena has a top that can shrink
    uint64_t last_growth = 0;  // the index of the event that last needed more room
    uint32_t arena = 0;        // counted from 1 in the order of first use
    uint32_t top_freed = 0;    // whether the highest block was freed since the top was last looked at
  };

  // `heap_size` is a power of two.
  explicit ThreadHeaps(uint64_t heap_size) : heap_size_(heap_size) {}

  uint64_t heap_size() const { return heap_size_; }
  uint64_t start_of(uint64_t address) const { return address & ~(heap_size_ - 1); }

  // By their start.
  const std::map<uint64_t, Heap>& all() const { return heaps_; }

  // `thread_heap` is the start of the heap that the thread allocated from last, and is kept up to date.
  void on_allocate(const Block& block, uint64_t index, uint64_t& thread_heap, ResidencyEstimate& pages);
  // `merges`: the block went neither to a thread cache nor to a fast bin.
  void on_release(Range extent, bool merges, const TrimLimits& limits, BlockMap& blocks, ResidencyEstimate& pages);
  // Something else now lies at these addresses.
  void forget(Range range, const BlockMap& blocks, ResidencyEstimate& pages);
  void adopt(const PageSample& sample, const BlockMap& blocks, ResidencyEstimate& pages);
  // Replaces all heaps by those that were read.
  void adopt(const Reading& reading, const BlockMap& blocks, ResidencyEstimate& pages);

  void serialize(auto& archive) { archive(heap_size_, heaps_, arena_count_); }

 private:
  using Entry = std::map<uint64_t, Heap>::iterator;

  void shrink(Entry entry, const TrimLimits& limits, BlockMap& blocks, ResidencyEstimate& pages);
  Entry remove(Entry entry, const BlockMap& blocks, ResidencyEstimate& pages);
  void link_heaps(std::vector<Region> ordered);

  uint64_t heap_size_;
  std::map<uint64_t, Heap> heaps_;
  uint32_t arena_count_ = 0;
};

}  // namespace mprofiler::analyzer
