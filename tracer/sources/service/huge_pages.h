// Estimates what huge pages have added to memory that is barely used. The kernel does not say which parts of a huge
// page were written, so a part that holds only zeros is taken as unused.
#pragma once

#include "tracer/os/proc_files.h"
#include "tracer/os/process_memory.h"
#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {

struct UnusedHugePages {
  std::vector<PageRange> all;
  std::vector<PageRange> advised;  // those in mappings that were given MADV_HUGEPAGE
};

UnusedHugePages find_unused_huge_pages(const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap,
                                       const ProcessMemory& memory);

}  // namespace mprofiler::tracer
