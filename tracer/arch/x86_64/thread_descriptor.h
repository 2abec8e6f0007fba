// The C library keeps a thread's descriptor at the top of its stack, and leaves it there when the thread ends.
#pragma once

#include <cstdint>
#include <span>

namespace mprofiler::tracer {

constexpr uint64_t kThreadDescriptorAlignment = 64;

// Whether the words at `address`, of which there are at least three, start one: it points to itself twice.
inline bool is_thread_descriptor(uint64_t address, std::span<const uint64_t> words) {
  return words[0] == address && words[2] == address;
}

}  // namespace mprofiler::tracer
