// Known leaks, named as for LeakSanitizer and heaptrack. They leave the metrics `unfreed` and `leaked`.
#pragma once

#include "analyzer/trace/stacks.h"

namespace mprofiler::analyzer {

// A pattern matches anywhere in the text. * stands for any characters, ^ for the start and $ for the end.
bool suppression_matches(std::string_view pattern, std::string_view text);

// By stack id: whether a pattern matches the function, the source file or the module of any of its frames.
std::vector<bool> suppressed_stacks(const Stacks& stacks, const std::vector<std::string>& patterns);

}  // namespace mprofiler::analyzer
