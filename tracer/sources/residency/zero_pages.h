// A page that was only read is the kernel's zero page, which RssAnon leaves out. Without PAGEMAP_SCAN it looks like a
// page that is shared since a fork, which RssAnon counts.
#pragma once

#include <sys/types.h>

#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {

// Takes the zero pages out of the ranges of all mappings. `rollup` is the process's smaps_rollup.
void remove_zero_pages(pid_t id, const std::string& rollup, std::vector<std::vector<PageRange>>& mappings);

}  // namespace mprofiler::tracer
