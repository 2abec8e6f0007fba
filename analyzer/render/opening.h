// The sentence that a summary opens with: how much memory, what it mostly is, and what to do first.
#pragma once

#include "analyzer/analysis/summary.h"

namespace mprofiler::analyzer {

// `first_step` is a clause such as "call malloc_trim(0) to save 9 MiB"; without one, the largest finding gives it.
// Empty if the trace does not explain the memory.
std::string opening_sentence(const Summary& summary, const Analysis& analysis, const std::string& first_step = "");

}  // namespace mprofiler::analyzer
