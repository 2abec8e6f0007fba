// How to get from one frame to its caller's, in the few shapes that nearly all compiled code has.
#pragma once

#include <atomic>
#include <cstdint>

#include "preload/unwind/unwind_row.h"

namespace mprofiler::preload {

struct FrameRule {
  enum class Kind : uint8_t {
    from_stack_pointer,  // the caller's stack pointer is this one plus `offset`
    from_frame_pointer,  // it is the frame pointer plus `offset`
    realigned,           // it is stored `offset` below the frame pointer, which points to the caller's frame pointer
    generated_code,      // in no module; it may keep a frame pointer
    go_code,             // it keeps a frame pointer, which may lead to another stack
    outermost,           // or in a module that does not say how to go on
    needs_all_registers,
  };
  uint32_t offset;
  SavedSlots saved;  // if zeroed, the return address lies right below the caller's stack pointer
  Kind kind;

  // How far below the caller's stack pointer the lowest of those words is.
  uint32_t deepest_slot() const { return saved.frame_pointer() != 0 ? saved.frame_pointer() : saved.return_address(); }
};

FrameRule reduce_row(const RowSearch& search);

// The rules that any thread of the process has worked out. Lock-free; starts as zeroed memory.
class RuleTable {
 public:
  // A rule from another generation of modules is worked out anew.
  FrameRule find(uintptr_t return_address, uint32_t generation, RowSearch& search);

 private:
  static constexpr unsigned kBits = 16;

  // A slot keeps its address for good, so a reader never pairs it with another address's rule.
  struct Slot {
    std::atomic<uintptr_t> return_address;
    std::atomic<uint64_t> rule;
  };

  Slot* slot_for(uintptr_t return_address, bool claim);

  Slot slots_[1 << kBits];
};

}  // namespace mprofiler::preload
