#include "tracer/inspect/references/thread_memory.h"

#include <algorithm>
#include <set>

#include "logformat/support/page_size.h"
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {
namespace {

std::vector<uint64_t> words_at(const Memory& memory, uint64_t address, size_t bytes) {
  std::vector<uint64_t> words(bytes / 8);
  words.resize(memory.read_some(address, words.data(), bytes) / 8);
  return words;
}

// The descriptor notes the start and the size of its stack, at an offset that differs between releases. The mappings
// would not tell, since stacks without a guard page merge. 0 if there is no such pair.
uint64_t start_of_stack(const Memory& memory, uint64_t descriptor) {
  constexpr uint64_t kLargestStack = uint64_t{1} << 36;
  const std::vector<uint64_t> words = words_at(memory, descriptor, kThreadDescriptorBytes);
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    const uint64_t start = words[at], size = words[at + 1];
    const bool ends_here = start + size > descriptor && start + size - descriptor <= kPageSize;
    if (ends_here && start != 0 && start + kPageSize < descriptor && size < kLargestStack) return start;
  }
  return 0;
}

uint64_t descriptor_below(const Memory& memory, uint64_t top) {
  const uint64_t page = top - kPageSize;
  const std::vector<uint64_t> words = words_at(memory, page, kPageSize);
  for (uint64_t offset = 0; offset + kThreadDescriptorAlignment <= words.size() * 8;
       offset += kThreadDescriptorAlignment) {
    if (is_thread_descriptor(page + offset, std::span(words).subspan(offset / 8))) return page + offset;
  }
  return 0;
}

void add_ended_threads(const InspectedProcess& process, std::vector<AddressSpan>& dead) {
  std::set<uint64_t> running;
  for (const InspectedThread& thread : process.threads()) running.insert(thread.thread_pointer);
  if (running.contains(0)) return;
  for (const MapsLine& line : process.maps()) {
    if (line.inode != 0 || !line.is_writable || line.is_shared) continue;
    for (uint64_t top = line.end; top > line.start;) {
      const uint64_t descriptor = descriptor_below(process, top);
      top = descriptor != 0 ? start_of_stack(process, descriptor) : 0;
      if (top != 0 && !running.contains(descriptor)) dead.push_back({top, descriptor});
    }
  }
}

// Empty unless the stack pointer is in it.
AddressSpan own_stack(const InspectedProcess& process, const InspectedThread& thread) {
  const MapsLine* line = find_mapping(process.maps(), thread.stack_pointer);
  if (line == nullptr) return {};
  if (line->name == "[stack]") return {line->start, line->end};
  const AddressSpan stack{start_of_stack(process, thread.thread_pointer), thread.thread_pointer};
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
