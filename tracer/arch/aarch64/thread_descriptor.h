// The top of a thread's stack, from low to high addresses:
//
//     stack | descriptor | two words | the program's thread-local data | that of its libraries
//                        ^ the thread's register
//
// The size of the descriptor differs between releases of glibc, so each end is found from the other by what lies there.
#pragma once

#include <cstdint>
#include <span>

#include "tracer/os/memory.h"

namespace mprofiler::tracer {

constexpr bool kStorageFollowsDescriptor = true;
constexpr uint64_t kDeepestDescriptor = 32 << 10;

// The head of the thread's list of robust mutexes: a link, and how far a mutex's link lies behind its start.
constexpr uint64_t kRobustListOffset = 0xe0, kRobustLinkDistance = -32;
constexpr uint64_t kOldestDescriptorBytes = 0x700, kLargestDescriptorBytes = 0x1000;

constexpr uint64_t kDescriptorMarkSpacing = 16;
// An empty list points to itself.
inline uint64_t descriptor_marked_by(uint64_t address, std::span<const uint64_t> words) {
  return words.size() >= 2 && words[0] == address && words[1] == kRobustLinkDistance ? address - kRobustListOffset : 0;
}

inline uint64_t descriptor_around(const Memory& memory, uint64_t robust_list) {
  return memory.read<uint64_t>(robust_list + 8) == kRobustLinkDistance ? robust_list - kRobustListOffset : 0;
}

inline uint64_t descriptor_of_thread(const Memory& memory, uint64_t thread_register) {
  if (thread_register < kLargestDescriptorBytes) return 0;
  for (uint64_t size = kOldestDescriptorBytes; size < kLargestDescriptorBytes; size += kDescriptorMarkSpacing) {
    if (const uint64_t found = descriptor_around(memory, thread_register - size + kRobustListOffset)) return found;
  }
  // Before glibc 2.34, a program without threads has no such list.
  return thread_register - kOldestDescriptorBytes;
}

// The first of the two words leads to a table of each module's data, in which the first module's follows closely.
inline uint64_t thread_register_of(const Memory& memory, uint64_t descriptor) {
  constexpr uint64_t kFirstEntry = 16, kLargestPadding = 4096;
  for (uint64_t size = kOldestDescriptorBytes; descriptor != 0 && size < kLargestDescriptorBytes; size += 16) {
    const uint64_t end = descriptor + size, table = memory.read<uint64_t>(end).value_or(0);
    if (table != 0 && memory.read<uint64_t>(table + kFirstEntry).value_or(0) - end - 16 < kLargestPadding) return end;
  }
  return 0;
}

}  // namespace mprofiler::tracer
