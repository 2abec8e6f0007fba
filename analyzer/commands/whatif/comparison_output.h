// A comparison as text and as JSON. docs/whatif.md describes the keys.
#pragma once

#include "analyzer/whatif/comparison.h"

namespace mprofiler::analyzer::whatif {

std::string comparison_text(const Comparison& comparison, const Trace& trace);
std::string comparison_json(const Comparison& comparison, const Trace& trace);

}  // namespace mprofiler::analyzer::whatif
