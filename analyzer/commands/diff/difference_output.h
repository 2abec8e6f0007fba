#pragma once

#include "analyzer/commands/diff/difference.h"
#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

// `top` limits the sites.
std::string difference_text(const Difference& difference, size_t top);
std::string difference_json(const Difference& difference, size_t top);
// The differential flame graph. Throws Error for a figure that has no stacks. The caller flushes.
void write_difference_svg(const Difference& difference, Sink& out);

}  // namespace mprofiler::analyzer
