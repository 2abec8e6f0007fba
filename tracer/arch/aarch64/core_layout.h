// Where the kernel puts a program's brk heap.
#pragma once

#include <cstdint>

namespace mprofiler::tracer {

constexpr uint64_t kLargestBreakGap = (1 << 30) + (1 << 16);
constexpr uint64_t kLoneProgramBreak = 0xaaaaaaaa0000;

}  // namespace mprofiler::tracer
