#include "tracer/sources/service/huge_pages.h"

#include <algorithm>
#include <bit>
#include <random>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// This many reads take about 20 ms. A larger process gets fewer for each huge page, but at least one.
constexpr uint64_t kMostReads = 8192;

std::vector<PageRange> anonymous_pages(const Descriptor& pagemap, const MapsLine& line) {
  std::vector<PageRange> ranges;
  if (!scan_resident_pages(pagemap, line.start, line.end, ranges)) {
    read_resident_pages(pagemap, line.start, line.end, ranges);
  }
  return ranges;
}

class ZeroSearch {
 public:
  ZeroSearch(const ProcessMemory& memory, uint64_t huge_pages)
      : memory_(memory),
        stretch_(huge_page_size() /
                 std::bit_floor(std::clamp<uint64_t>(kMostReads / huge_pages, 1, huge_page_size() / page_size()))) {}

  // One page stands for each stretch. It is chosen at random, since programs write at regular distances.
  std::vector<PageRange> unused_parts(uint64_t huge_page) {
    std::vector<PageRange> unused;
    uint64_t bytes = 0;
    for (uint64_t start = huge_page; start < huge_page + huge_page_size(); start += stretch_) {
      const auto page = memory_.read<Page>(start + random_() % (stretch_ / sizeof(Page)) * sizeof(Page));
      if (page != Page{}) continue;
      append_range(unused, {start, start + stretch_});
      bytes += stretch_;
    }
    // In a page that is mostly in use, the zeros were more likely written.
    return bytes >= huge_page_size() / 4 ? unused : std::vector<PageRange>();
  }

 private:
  using Page = std::array<uint64_t, kSmallestPage / sizeof(uint64_t)>;

  const ProcessMemory& memory_;
  uint64_t stretch_;
  std::mt19937 random_;  // NOLINT(bugprone-random-generator-seed): two samples of the same memory should agree
};

}  // namespace

UnusedHugePages find_unused_huge_pages(const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap,
                                       const ProcessMemory& memory) {
  uint64_t huge_pages = 0;
  for (const SmapsEntry& mapping : mappings) huge_pages += mapping.huge / huge_page_size();
  if (huge_pages == 0) return {};
  UnusedHugePages unused;
  ZeroSearch search(memory, huge_pages);
  for (const SmapsEntry& mapping : mappings) {
    if (mapping.huge == 0) continue;
    // The kernel says only how many of a mapping's pages are huge, so any resident stretch of that size may be one.
    uint64_t left = mapping.huge;
    for (const PageRange& run : anonymous_pages(pagemap, mapping.line)) {
      uint64_t start = (run.start + huge_page_size() - 1) / huge_page_size() * huge_page_size();
      for (; start + huge_page_size() <= run.end && left >= huge_page_size(); start += huge_page_size()) {
        const std::vector<PageRange> parts = search.unused_parts(start);
        left -= parts.empty() ? 0 : huge_page_size();
        for (const PageRange& part : parts) {
          append_range(unused.all, part);
          if (mapping.has_flag("hg")) append_range(unused.advised, part);
        }
      }
    }
  }
  return unused;
}

}  // namespace mprofiler::tracer
