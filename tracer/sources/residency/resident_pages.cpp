#include "tracer/sources/residency/resident_pages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <span>
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// As in linux/fs.h, which older systems have without these.
struct ScanRegion {
  uint64_t start, end, categories;
};
struct ScanRequest {
  uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
  uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);
constexpr uint64_t kIsFile = 1 << 2, kIsPresent = 1 << 3, kIsZeroPage = 1 << 5;

}  // namespace

void append_range(std::vector<PageRange>& ranges, const PageRange& range) {
  if (!ranges.empty() && ranges.back().end == range.start && ranges.back().is_shared == range.is_shared) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

bool scan_resident_pages(const Descriptor& pagemap, uint64_t start, uint64_t end, std::vector<PageRange>& ranges) {
  // The target's mmap and brk calls wait until a request is done, which for a whole GiB takes milliseconds.
  constexpr uint64_t kPagesAtOnce = 16384;
  std::array<ScanRegion, 512> regions;
  while (start < end) {
    ScanRequest request{.size = sizeof request,
                        .start = start,
                        .end = end,
                        .regions = reinterpret_cast<uint64_t>(regions.data()),
                        .region_count = regions.size(),
                        .max_pages = kPagesAtOnce,
                        .category_inverted = kIsFile | kIsZeroPage,
                        .category_mask = kIsPresent | kIsFile | kIsZeroPage,
                        .return_mask = kIsPresent};
    const int count = ioctl(pagemap.get(), kPagemapScan, &request);
    if (count < 0) return false;
    uint64_t pages = 0;
    for (const ScanRegion& region : std::span(regions).first(count)) {
      append_range(ranges, {region.start, region.end});
      pages += (region.end - region.start) / kPageSize;
      start = region.end;
    }
    if (count < std::ssize(regions) && pages < kPagesAtOnce) break;
    // Otherwise the next request takes the lock before a waiting call has woken up.
    if (pages >= kPagesAtOnce) usleep(20);
  }
  return true;
}

void read_resident_pages(const Descriptor& pagemap, uint64_t start, uint64_t end, std::vector<PageRange>& ranges) {
  constexpr uint64_t kPresent = 1ULL << 63, kFileOrShared = 1ULL << 61, kExclusive = 1ULL << 56;
  std::array<uint64_t, 4096> entries;
  while (start < end) {
    const size_t count = std::min(entries.size(), (end - start) / kPageSize);
    if (!read_at(pagemap, start / kPageSize * sizeof(uint64_t), entries.data(), count * sizeof(uint64_t))) return;
    for (size_t index = 0; index < count; ++index, start += kPageSize) {
      if ((entries[index] & (kPresent | kFileOrShared)) != kPresent) continue;
      append_range(ranges, {start, start + kPageSize, (entries[index] & kExclusive) == 0});
    }
  }
}

}  // namespace mprofiler::tracer
