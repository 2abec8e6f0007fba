// Where the kernel puts a program's brk heap.
#pragma once

#include <cstdint>

namespace mprofiler::tracer {

// The heap starts at a random distance, of at most this, above the program's data.
constexpr uint64_t kLargestBreakGap = (1 << 30) + (1 << 12);
// A position-independent program without a loader lies among the mappings, so its heap starts above this instead.
constexpr uint64_t kLoneProgramBreak = 0x555555555000;

}  // namespace mprofiler::tracer
