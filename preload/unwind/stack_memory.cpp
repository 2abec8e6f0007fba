#include "preload/unwind/stack_memory.h"

namespace mprofiler::preload {

void StackMemory::reset(uintptr_t top) {
  top_ = low_ = top;
  floor_ = 0;
  for (uintptr_t& page : readable_pages_) page = 0;
}

bool StackMemory::extend_to(uintptr_t stack_pointer) {
  // Anything farther away is taken for another stack, which is slower to unwind but no less right.
  constexpr uintptr_t kLongestStep = 16 << 20;
  if (stack_pointer < floor_ || low_ - stack_pointer > kLongestStep) return false;
  // Linux maps nothing else this close below the first thread's stack, so that one needs no probe.
  constexpr uintptr_t kRoomOfFirstStack = 64 << 20;
  const bool is_trusted = !can_probe_memory() && top_ != thread_pointer() && top_ - stack_pointer < kRoomOfFirstStack;
  // Upwards, because a probe below the main stack would make it grow.
  for (uintptr_t page = page_start(stack_pointer) + page_size(); !is_trusted && page < low_; page += page_size()) {
    if (!is_readable(page)) {
      floor_ = page;
      return false;
    }
  }
  low_ = page_start(stack_pointer);
  return true;
}

}  // namespace mprofiler::preload
