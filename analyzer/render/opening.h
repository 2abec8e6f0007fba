// The sentence that a summary opens with: how much memory, what it mostly is, and what to do first.
#pragma once

#include "analyzer/render/text.h"

namespace mprofiler::analyzer {

// Without a first step among the parts, the findings give one. Empty if the trace does not explain the memory.
std::string opening_sentence(const Summary& summary, const Analysis& analysis, const SummaryParts& parts);

}  // namespace mprofiler::analyzer
