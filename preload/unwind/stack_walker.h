// One thread's unwinder. It needs no frame pointers, takes no lock, and reads only memory known to be readable.
//
// Successive stacks of a thread share most of their outer frames. So it keeps the previous stack, checks from the
// root how much of it is still in memory (those loads do not depend on each other), and unwinds only until it meets
// that part.
#pragma once

#include "logformat/ring/ring_records.h"
#include "preload/unwind/frame_rule.h"
#include "preload/unwind/stack_memory.h"

namespace mprofiler::preload {

// The step of the shim's hashes: every bit of the result depends on every bit of both numbers.
constexpr uint64_t fold_product(uint64_t a, uint64_t b) {
  const auto product = static_cast<__uint128_t>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// Starts as zeroed memory.
class StackWalker {
 public:
  // For a new thread, whose own stack ends at `stack_top`. At most `frame_limit` frames are kept.
  void reset(RuleTable& rules, uintptr_t stack_top, uint32_t frame_limit);
  // Forgets all that it knows of code addresses.
  void change_generation(uint32_t generation);
  uint32_t generation() const { return generation_; }

  // Makes `caller`'s stack the current one, and returns a hash of all its return addresses.
  uint64_t walk(const CallerFrame& caller);

  // The current stack. Index 0 is the outermost frame, or ring::kCutFrame.
  uint32_t depth() const { return depth_; }
  uintptr_t return_address(uint32_t index) const { return frames_[index + 1].return_address; }
  uintptr_t stack_pointer(uint32_t index) const { return frames_[index + 1].stack_pointer; }
  // Whether all of it lies on the thread's own stack, without a signal frame or generated code.
  bool is_usual() const { return reusable_depth_ != 0; }
  StackMemory& memory() { return memory_; }

  // For a usual stack: the address of each word that the walk depends on. While those words are the same, so is the
  // stack of a caller with the same stack pointer.
  template <class Visit>
  void visit_deciding_words(const CallerFrame& caller, const Visit& visit) const {
    const Frame* const innermost = &frames_[depth_];
    const size_t first = innermost->needs_frame_pointer ? 0 : offsetof(CallerFrame, return_address);
    for (size_t at = first; at < sizeof caller; at += sizeof(uintptr_t)) visit(address_of(&caller) + at);
    for (const Frame* frame = innermost - 1; frame != frames_; --frame) {
      visit(frame->stack_pointer - frame->slots.return_address());
      if (frame->slots.frame_pointer() != 0) visit(frame->stack_pointer - frame->slots.frame_pointer());
    }
  }

  // How many outer frames have stayed the same since the last call.
  uint32_t take_unchanged_depth() {
    const uint32_t unchanged = unchanged_depth_;
    unchanged_depth_ = depth_;
    return unchanged;
  }

 private:
  static constexpr unsigned kCachedRules = 4096;

  struct CachedRule {
    uintptr_t return_address;
    FrameRule rule;
  };

  // A frame as the walk meets it, innermost first.
  struct Step {
    uintptr_t return_address;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    FrameRule rule;
  };

  struct Frame {
    uintptr_t return_address;
    uintptr_t stack_pointer;
    uint64_t hash;  // of this frame and its callers
    // Compiled without frame pointers, the register holds anything. It matters only if this frame's rule or a
    // caller's reads it, and then the word in which the callee saved it must be unchanged too.
    uintptr_t frame_pointer;
    SavedSlots slots;  // of the callee; without the frame pointer if that does not matter
    bool needs_frame_pointer;
  };

  FrameRule rule_for(uintptr_t return_address);
  uint32_t first_changed_frame(uintptr_t stack_pointer) const;
  bool step_out_checking_reads(Step& step, bool is_stack_guessed);
  uint64_t walk_checking_reads(const CallerFrame& caller);
  uint64_t walk_with_all_registers(const CallerFrame& caller);
  uint64_t finish_slow_walk(uint32_t count, bool is_cut);
  uint64_t push_steps(uint32_t kept, uint32_t count);

  RuleTable* rules_;
  uint32_t generation_;
  uint32_t frame_limit_;
  uint32_t depth_;
  uint32_t reusable_depth_;  // depth_, or 0 if the current stack cannot be checked against memory
  uint32_t unchanged_depth_;
  StackMemory memory_;
  RowSearch search_;
  CachedRule cached_rules_[kCachedRules];
  Frame frames_[ring::kMaxFrames + 2];  // [0] is a sentinel above every frame
  Step steps_[ring::kMaxFrames + 2];
};

}  // namespace mprofiler::preload
