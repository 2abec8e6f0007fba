#pragma once

#include <string>
#include <string_view>

namespace mprofiler::tracer {

// No function's name is longer. A name can double with each level of nested templates, and so reach gigabytes.
constexpr size_t kLongestFunctionName = 16 << 10;

// A C++ or Rust symbol as its source spells it, without return type, symbol version, Rust's hash, or the suffixes of
// the compiler's clones (.cold, .isra.0). Any other name stays as it is, but for those suffixes.
//
// A C++ name that would be too long loses its template arguments and parameters: "Box<...>::fill(...)". If that is
// not enough, and in Rust, it is cut and ends in "...".
std::string demangle(std::string_view symbol);

}  // namespace mprofiler::tracer
