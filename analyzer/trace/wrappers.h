// Recognises functions such as xmalloc by how they behave: they do little but allocate, and their callers decide the
// size. docs/manalyze.md has the rules.
#pragma once

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// Whose code a location is. A stack takes its innermost location of the highest rank as its site.
enum class SiteRank : uint8_t { none, library, program };

// The lines of the program that only pass on their callers' requests. `ranks` is by location. It looks at a bounded
// sample of the log's allocations.
std::vector<LocationId> find_wrapper_lines(const logformat::LogReader& log, const Stacks& stacks,
                                           const std::vector<SiteRank>& ranks);

}  // namespace mprofiler::analyzer
