// Follows glibc's thread caches, arenas and thresholds from the calls of a process.
#pragma once

#include "analyzer/allocators/glibc/glibc_settings.h"

namespace mprofiler::analyzer {

std::unique_ptr<HeapModel> new_glibc_model(const logformat::Process& process, const GlibcSettings& settings);

// The pages of a region that malloc_trim(0) would give back, whether or not they are resident.
std::vector<Range> glibc_trimmable_pages(const BlockMap& blocks, const Region& region);

}  // namespace mprofiler::analyzer
