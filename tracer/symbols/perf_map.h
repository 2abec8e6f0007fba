// A perf map file, in which a runtime names the code that it generates. Each line is "START SIZE NAME", the first two
// in hex. Lines are only appended, so a later one can reuse the addresses of an earlier one.
#pragma once

#include <span>

#include "logformat/log/records.h"

namespace mprofiler::tracer {

struct GeneratedAddress {
  uint64_t address = 0;
  uint64_t map_bytes = 0;  // how long the file was when the address was first seen in a stack
};

// For each of `addresses`, which ascend: the name that it had then or, without one, the first that it got later. Empty
// if it never had one.
std::vector<std::string_view> names_in_perf_map(std::string_view map, std::span<const GeneratedAddress> addresses);

// V8's names also hold a kind of code and a place in a file.
logformat::SourceLocation location_of_generated(std::string_view name);

}  // namespace mprofiler::tracer
