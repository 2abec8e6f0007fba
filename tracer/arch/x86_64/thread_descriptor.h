// The C library keeps a thread's descriptor at the top of its stack, and leaves it there when the thread ends.
#pragma once

#include <cstdint>
#include <span>

#include "tracer/os/memory.h"

namespace mprofiler::tracer {

// Here thread-local storage lies below the descriptor.
constexpr bool kStorageFollowsDescriptor = false;
// How far below the top of its stack a descriptor is looked for.
constexpr uint64_t kDeepestDescriptor = 4096;

// Words that mark a descriptor lie at multiples of this.
constexpr uint64_t kDescriptorMarkSpacing = 64;
// The descriptor that the `words` at `address` are the mark of, or 0. It points to itself twice.
inline uint64_t descriptor_marked_by(uint64_t address, std::span<const uint64_t> words) {
  return words.size() >= 3 && words[0] == address && words[2] == address ? address : 0;
}

// glibc tells the kernel of a list head that lies inside the descriptor. 0 if it is not found.
inline uint64_t descriptor_around(const Memory& memory, uint64_t robust_list) {
  constexpr uint64_t kAlignment = 32;
  for (uint64_t start = robust_list & -kAlignment; robust_list - start < kDeepestDescriptor; start -= kAlignment) {
    const auto words = memory.read<std::array<uint64_t, 3>>(start);
    if (!words) break;
    if (descriptor_marked_by(start, *words) != 0) return start;
  }
  return 0;
}

// A register holds the address that the offsets of thread-local variables count from. Both give 0 if they fail.
inline uint64_t descriptor_of_thread(const Memory& /*memory*/, uint64_t thread_register) { return thread_register; }
inline uint64_t thread_register_of(const Memory& /*memory*/, uint64_t descriptor) { return descriptor; }

}  // namespace mprofiler::tracer
