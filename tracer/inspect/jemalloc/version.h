#pragma once

#include <string_view>

namespace mprofiler::tracer::jemalloc {

// Every version starts its messages with this.
constexpr std::string_view kMessageStart = "<jemalloc>";

// Such as "5.3.0", or "5.3.0-12" for the twelfth commit after it. Empty if a module's constants hold no version of
// jemalloc's. A build from sources that lack the version calls itself "0.0.0".
std::string_view find_version(std::string_view constants);

// Whether the structures may be those of structures.h. They are checked in any case.
bool may_be_understood(std::string_view version);

}  // namespace mprofiler::tracer::jemalloc
