// A block that Go code takes from malloc passes through functions that cgo has generated, which are the same for all
// callers. Its site is the line of Go that called them.
#pragma once

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// Sets that line for each such stack in `lines`, which is by stack, or else empty until there is one.
void add_go_sites(const Stacks& stacks, std::vector<LocationId>& lines);

}  // namespace mprofiler::analyzer
