// Which pages of a process count towards its RssAnon: those that are present, anonymous and not the zero page.
#pragma once

#include <cstdint>
#include <vector>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

struct PageRange {
  uint64_t start = 0, end = 0;
  bool is_shared = false;  // with another process, or the zero page: pagemap does not tell them apart
};

enum class PageState : uint8_t {
  absent,
  swapped,
  file,     // present, and of a file or of shared memory
  own,      // present, anonymous, and mapped by this process alone
  shared,   // as in PageRange
  unknown,  // pagemap cannot be read
};

std::vector<PageState> read_page_states(const Descriptor& pagemap, uint64_t start, size_t count);

// Joins it to the last one where it can.
void append_range(std::vector<PageRange>& ranges, const PageRange& range);

// By PAGEMAP_SCAN (Linux 6.7), which never sets is_shared. False if the kernel lacks it.
bool scan_resident_pages(const Descriptor& pagemap, uint64_t start, uint64_t end, std::vector<PageRange>& ranges);

// By reading pagemap's entries, at three times the cost. A range of over 256 GiB is left out.
void read_resident_pages(const Descriptor& pagemap, uint64_t start, uint64_t end, std::vector<PageRange>& ranges);

}  // namespace mprofiler::tracer
