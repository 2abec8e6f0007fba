#include "tracer/inspect/references/thread_memory.h"

#include <algorithm>
#include <set>

#include "logformat/support/page_size.h"
#include "tracer/arch/descriptor_search.h"

namespace mprofiler::tracer {
namespace {

std::vector<uint64_t> words_at(const Memory& memory, uint64_t address, size_t bytes) {
  std::vector<uint64_t> words(bytes / 8);
  words.resize(memory.read_some(address, words.data(), bytes) / 8);
  return words;
}

// The descriptor notes the start and the size of its stack, at an offset that differs between releases. The mappings
// would not tell, since stacks without a guard page merge. Empty if there is no such pair.
AddressSpan stack_around(const Memory& memory, uint64_t descriptor) {
  constexpr uint64_t kLargestStack = uint64_t{1} << 36;
  const std::vector<uint64_t> words = words_at(memory, descriptor, kThreadDescriptorBytes);
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    const uint64_t start = words[at], size = words[at + 1];
    const bool ends_here = start + size > descriptor && start + size - descriptor <= kDeepestDescriptor;
    if (ends_here && start != 0 && start + kSmallestPage < descriptor && size < kLargestStack)
      return {start, start + size};
  }
  return {};
}

void add_ended_threads(const InspectedProcess& process, std::vector<AddressSpan>& dead) {
  std::set<uint64_t> running;
  for (const InspectedThread& thread : process.threads()) running.insert(thread.thread_pointer);
  if (running.contains(0)) return;
  for (const MapsLine& line : process.maps()) {
    if (line.inode != 0 || !line.is_writable || line.is_shared) continue;
    for (uint64_t top = line.end; top > line.start;) {
      const uint64_t descriptor = descriptor_at_top(process, {line.start, top}, [](uint64_t) { return true; });
      const AddressSpan stack = descriptor != 0 ? stack_around(process, descriptor) : AddressSpan();
      top = stack.start;
      if (!stack || running.contains(descriptor)) continue;
      dead.push_back({stack.start, descriptor});
      // The descriptor still owns the table of thread-local data.
      const uint64_t base = kStorageFollowsDescriptor ? thread_register_of(process, descriptor) : 0;
      if (base != 0 && base + 16 < stack.end) dead.push_back({base + 16, stack.end});
    }
  }
}

// Empty unless the stack pointer is in it.
AddressSpan own_stack(const InspectedProcess& process, const InspectedThread& thread) {
  const MapsLine* line = find_mapping(process.maps(), thread.stack_pointer);
  if (line == nullptr) return {};
  if (line->name == "[stack]") return {line->start, line->end};
  const AddressSpan stack{stack_around(process, thread.thread_pointer).start, thread.thread_pointer};
  return stack && stack.contains(thread.stack_pointer) ? stack : AddressSpan();
}

}  // namespace

ThreadMemory find_thread_memory(const InspectedProcess& process) {
  // Frames beyond this are scanned too, but are not told apart.
  constexpr uint64_t kLongestCopy = 1 << 20;
  ThreadMemory memory;
  for (const InspectedThread& thread : process.threads()) {
    ScannedThread& scanned = memory.threads.emplace_back(ScannedThread{.thread = thread});
    const AddressSpan stack = own_stack(process, thread);
    if (!stack) continue;
    // Only a function that calls no other keeps data in the red zone, and a system call is made by a small wrapper.
    const uint64_t red_zone = thread.is_in_system_call ? 0 : kRedZone;
    scanned.live_stack = {std::max(stack.start, (thread.stack_pointer & ~uint64_t{7}) - red_zone), stack.end};
    scanned.stack_bytes =
        process.read_bytes(scanned.live_stack.start, std::min(scanned.live_stack.size(), kLongestCopy));
    memory.dead.push_back({stack.start, scanned.live_stack.start});
  }
  add_ended_threads(process, memory.dead);
  return memory;
}

}  // namespace mprofiler::tracer
