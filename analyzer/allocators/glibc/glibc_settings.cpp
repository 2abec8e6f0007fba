#include "analyzer/allocators/glibc/glibc_settings.h"

#include <malloc.h>

#include <cstdlib>

#include "analyzer/allocators/glibc/glibc.h"
#include "logformat/allocators/glibc_releases.h"

namespace mprofiler::analyzer {
namespace {

// `hugetlb` is 2 for the kernel's default size of huge pages, or else a size. glibc ignores one that the kernel lacks.
uint64_t heap_size_with(uint64_t hugetlb) {
  constexpr uint64_t kGiganticPage = 1024 * kMiB, kPagesPerHeap = 4;
  if (hugetlb == 2) hugetlb = huge_page_size();
  const bool is_known = hugetlb == huge_page_size() || hugetlb == 2 * kMiB || hugetlb == kGiganticPage;
  return is_known ? kPagesPerHeap * hugetlb : ThreadHeaps::kUsualHeapSize;
}

}  // namespace

GlibcSettings GlibcSettings::of_release(std::string_view version) {
  const int minor = allocators::glibc_minor(version);
  GlibcSettings settings{.has_hugetlb = minor == 0 || minor >= 35};
  if (minor >= 43) {
    settings.cache_depth = 16;
    settings.trim.largest_fast_block = 0;
    settings.has_fast_bins = false;
    settings.makes_cache_at_release = true;
  }
  return settings;
}

void GlibcSettings::apply(const Setting& setting, const std::string& text) {
  const uint64_t value = std::strtoull(text.c_str(), nullptr, 0);
  if (setting.name == "tcache_count") cache_depth = std::min(value, ThreadCache::kLargestDepth);
  if (setting.name == "tcache_max")
    largest_cached = ThreadCache::usable_for(std::min(value, ThreadCache::kLargestUsable));
  if (setting.name == "hugetlb" && has_hugetlb) heap_size = heap_size_with(value);
  apply_mallopt(setting.parameter, value);
}

void GlibcSettings::apply_mallopt(int64_t parameter, uint64_t value) {
  value = std::min(value, kAllAddresses.end);
  if (parameter == M_MXFAST && has_fast_bins) trim.largest_fast_block = minus_or_zero((value + 8) & ~uint64_t{15}, 8);
  if (parameter == M_TRIM_THRESHOLD) trim.trim_threshold = value;
  if (parameter == M_TOP_PAD) trim.top_pad = value;
  if (parameter == M_MMAP_THRESHOLD) mmap_threshold = value;
  if (parameter <= M_TRIM_THRESHOLD && parameter >= M_MMAP_MAX) dynamic = false;
}

void GlibcSettings::on_mapped_release(const Block& block, const Event& release) {
  constexpr uint64_t kLargestThreshold = 32 * kMiB;
  const uint64_t size = page_ceil(block.extent().size());
  // realloc moves a mapping with mremap, which leaves the thresholds alone.
  if (!dynamic || release.call == Call::realloc || size <= page_ceil(mmap_threshold) || size > kLargestThreshold)
    return;
  mmap_threshold = size;
  trim.trim_threshold = 2 * size;
  raises.push_back(
      {.threshold = size, .time = release.time, .allocated_by = block.stack, .released_by = release.stack});
}

void GlibcSettings::adopt(const Reading& reading) {
  const bool was_dynamic = dynamic;
  for (const Setting& setting : glibc_allocator().facts.settings) {
    if (const auto text = reading.setting(setting.name)) apply(setting, *text);
  }
  // A raise that glibc has not made shows that someone has fixed the thresholds unseen.
  const auto is_untrue = [&](const ThresholdRaise& raise) { return raise.threshold > page_ceil(mmap_threshold); };
  dynamic = std::erase_if(raises, is_untrue) == 0 && was_dynamic;
}

}  // namespace mprofiler::analyzer
