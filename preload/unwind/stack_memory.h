// Which memory the unwinder may read. Unwind tables can be wrong or missing, and a thread can run on stacks that the
// program made itself, so an address counts as readable only once the kernel has said so.
#pragma once

#include <cstdint>

#include "preload/system/system_calls.h"

namespace mprofiler::preload {

class StackMemory {
 public:
  // `top` is the end of the thread's own stack.
  void reset(uintptr_t top);

  uintptr_t top() const { return top_; }

  // If so, everything from `stack_pointer` to top() is readable.
  bool is_on_own_stack(uintptr_t stack_pointer) {
    return stack_pointer < top_ && (stack_pointer >= low_ || extend_to(stack_pointer));
  }

  // The same, without asking the kernel about a deeper stack than any before.
  bool is_known_own_stack(uintptr_t stack_pointer) const { return stack_pointer < top_ && stack_pointer >= low_; }

  // For a word on any stack.
  bool can_read(uintptr_t address) {
    if (address % sizeof address != 0) return false;
    if (address >= low_ && address < top_) return true;
    const uintptr_t page = address & -kSmallestPage;
    uintptr_t& known = readable_pages_[page / kSmallestPage % kCachedPages];
    if (known == page + 1) return true;
    if (!is_readable(page)) return false;
    known = page + 1;
    return true;
  }

 private:
  static constexpr unsigned kCachedPages = 509;  // prime: fiber stacks lie a power of two apart

  bool extend_to(uintptr_t stack_pointer);

  uintptr_t top_;
  uintptr_t low_;
  uintptr_t floor_;                         // the own stack does not reach below this
  uintptr_t readable_pages_[kCachedPages];  // plus 1
};

}  // namespace mprofiler::preload
