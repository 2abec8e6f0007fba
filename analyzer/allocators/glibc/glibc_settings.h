// The settings of glibc's malloc that decide when memory goes back to the kernel, as they change over a run.
#pragma once

#include "analyzer/allocators/glibc/thread_cache.h"
#include "analyzer/allocators/glibc/thread_heaps.h"
#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

struct GlibcSettings {
  static constexpr uint64_t kDefaultThreshold = 128 * kKiB;

  // The defaults of a release such as "2.36". Without one, they are those that most releases share.
  static GlibcSettings of_release(std::string_view version);

  uint64_t mmap_threshold = kDefaultThreshold;
  TrimLimits trim{.trim_threshold = kDefaultThreshold, .top_pad = 128 * kKiB, .largest_fast_block = 120};
  uint64_t cache_depth = ThreadCache::kDefaultDepth;
  uint64_t largest_cached = ThreadCache::kLargestUsable;
  bool has_fast_bins = true;
  bool has_hugetlb = true;
  bool makes_cache_at_release = false;  // a thread's cache is otherwise allocated along with its first block
  uint64_t heap_size = ThreadHeaps::kUsualHeapSize;  // at the start; ThreadHeaps learns better from readings
  bool dynamic = true;                               // no threshold was set by hand
  std::vector<ThresholdRaise> raises;

  void apply(const Setting& setting, const std::string& text);
  void apply_mallopt(int64_t parameter, uint64_t value);
  void on_mapped_release(const Block& block, const Event& release);
  void adopt(const Reading& reading);

  void serialize(auto& archive) {
    archive(mmap_threshold, trim, cache_depth, largest_cached, heap_size, dynamic, raises);
  }
};

}  // namespace mprofiler::analyzer
