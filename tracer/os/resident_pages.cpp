#include "tracer/os/resident_pages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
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
      pages += (region.end - region.start) / page_size();
      start = region.end;
    }
    if (count < std::ssize(regions) && pages < kPagesAtOnce) break;
    // Otherwise the next request takes the lock before a waiting call has woken up.
    if (pages >= kPagesAtOnce) usleep(20);
  }
  return true;
}

std::vector<PageState> read_page_states(const Descriptor& pagemap, uint64_t start, size_t count) {
  constexpr uint64_t kPresent = 1ULL << 63, kSwapped = 1ULL << 62, kFileOrShared = 1ULL << 61, kExclusive = 1ULL << 56;
  std::vector<uint64_t> entries(count);
  // The file ends at the highest address that a process can have.
  const ssize_t size = pread(pagemap.get(), entries.data(), count * sizeof(uint64_t),
                             static_cast<off_t>(start / page_size() * sizeof(uint64_t)));
  entries.resize(std::max<ssize_t>(size, 0) / sizeof(uint64_t));
  std::vector<PageState> states(count, PageState::unknown);
  std::ranges::transform(entries, states.begin(), [](uint64_t entry) {
    if ((entry & kPresent) == 0) return (entry & kSwapped) != 0 ? PageState::swapped : PageState::absent;
    if ((entry & kFileOrShared) != 0) return PageState::file;
    return (entry & kExclusive) != 0 ? PageState::own : PageState::shared;
  });
  return states;
}

void read_resident_pages(const Descriptor& pagemap, uint64_t start, uint64_t end, std::vector<PageRange>& ranges) {
  // Reading entries takes time by the size of a mapping, and reservations can span terabytes.
  constexpr uint64_t kLargestRead = 256ULL << 30, kEntriesAtOnce = 4096;
  if (end - start > kLargestRead) return;
  while (start < end) {
    for (const PageState state :
         read_page_states(pagemap, start, std::min(kEntriesAtOnce, (end - start) / page_size()))) {
      if (state == PageState::unknown) return;
      if (state == PageState::own || state == PageState::shared) {
        append_range(ranges, {start, start + page_size(), state == PageState::shared});
      }
      start += page_size();
    }
  }
}

}  // namespace mprofiler::tracer
