// Why whole free pages of glibc's arenas stay resident: blocks_trim, raised_threshold and left_holes.
#pragma once

#include <memory>

#include "analyzer/allocators/interface/gap_rules.h"

namespace mprofiler::analyzer {

std::unique_ptr<GapRules> new_glibc_gap_rules(const HeapLayout& heap, Charges& charges);

}  // namespace mprofiler::analyzer
