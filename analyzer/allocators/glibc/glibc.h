// The parts of glibc's Allocator.
#pragma once

#include "analyzer/allocators/glibc/glibc_settings.h"

namespace mprofiler::analyzer {

// Follows its thread caches, arenas and thresholds from the calls of a process.
std::unique_ptr<HeapModel> new_glibc_model(const logformat::Process& process, const GlibcSettings& settings);
// Says why whole free pages of its arenas stay resident: blocks_trim, raised_threshold and left_holes.
std::unique_ptr<GapRules> new_glibc_gap_rules(const HeapLayout& heap, Charges& charges);
// The pages of a region that malloc_trim(0) would give back, whether or not they are resident.
std::vector<Range> glibc_trimmable_pages(const BlockMap& blocks, const Region& region);

}  // namespace mprofiler::analyzer
