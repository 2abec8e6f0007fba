// A comparison as text and as JSON. docs/whatif.md describes the keys.
#pragma once

#include "analyzer/whatif/comparison.h"

namespace mprofiler::analyzer::whatif {

std::string comparison_text(const Comparison& comparison, const Trace& trace);
std::string comparison_json(const Comparison& comparison, const Trace& trace);

// One sentence on the best candidate, and one on how far the replay is from the recording. Either may be empty.
std::string verdict_of(const Comparison& comparison);
std::string fidelity_of(const Comparison& comparison);
// What the pace means for allocators that release memory after a delay.
std::string pace_label(const Comparison& comparison);

}  // namespace mprofiler::analyzer::whatif
