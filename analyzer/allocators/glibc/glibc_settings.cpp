#include "analyzer/allocators/glibc/glibc_settings.h"

#include <malloc.h>

#include <cstdlib>

#include "analyzer/allocators/glibc/thread_cache.h"

namespace mprofiler::analyzer {

void GlibcSettings::apply(const Setting& setting, const std::string& text) {
  const uint64_t value = std::strtoull(text.c_str(), nullptr, 0);
  if (setting.name == "tcache_count") cache_depth = std::min(value, ThreadCache::kDefaultDepth);
  apply_mallopt(setting.parameter, value);
}

void GlibcSettings::apply_mallopt(int64_t parameter, uint64_t value) {
  value = std::min(value, kAllAddresses.end);
  if (parameter == M_MXFAST) trim.largest_fast_block = minus_or_zero((value + 8) & ~uint64_t{15}, 8);
  if (parameter == M_TRIM_THRESHOLD) trim.trim_threshold = value;
  if (parameter == M_TOP_PAD) trim.top_pad = value;
  if (parameter == M_MMAP_THRESHOLD) mmap_threshold = value;
  if (parameter <= M_TRIM_THRESHOLD && parameter >= M_MMAP_MAX) dynamic = false;
}

void GlibcSettings::on_mapped_release(const Block& block, const Event& release) {
  constexpr uint64_t kLargestThreshold = 32 * kMiB;
  const uint64_t size = page_ceil(block.extent().size());
  // realloc moves a mapping with mremap, which leaves the thresholds alone.
  if (!dynamic || release.call == Call::realloc || size <= mmap_threshold || size > kLargestThreshold) return;
  mmap_threshold = size;
  trim.trim_threshold = 2 * size;
  raises.push_back(
      {.threshold = size, .time = release.time, .allocated_by = block.stack, .released_by = release.stack});
}

}  // namespace mprofiler::analyzer
