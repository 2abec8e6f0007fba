#pragma once

#include <string>
#include <vector>

namespace mprofiler::analyzer {

// All of main: returns the exit status. `words` are without the program's name.
int run_manalyze(const std::vector<std::string>& words);

}  // namespace mprofiler::analyzer
