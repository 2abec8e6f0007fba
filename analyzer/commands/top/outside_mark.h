#pragma once

#include <cstdint>
#include <string>

namespace mprofiler::analyzer::top {

// Runs `mprofiler --mark`, which alone knows how to reach the recorder. Returns a sentence on how it went.
std::string set_outside_mark(uint32_t pid, const std::string& name);

}  // namespace mprofiler::analyzer::top
