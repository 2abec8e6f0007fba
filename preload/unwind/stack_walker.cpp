#include "preload/unwind/stack_walker.h"

#include "preload/unwind/full_unwinder.h"

namespace mprofiler::preload {
namespace {

uintptr_t word_at(uintptr_t address) { return at_address<const uintptr_t>(address); }

uintptr_t return_address_at(uintptr_t address) { return plain_return_address(word_at(address)); }

uint64_t extend_hash(uint64_t hash, uintptr_t return_address) {
  return fold_product(hash ^ return_address, 0x9E3779B97F4A7C15ULL);
}

}  // namespace

void StackWalker::reset(RuleTable& rules, uintptr_t stack_top, uint32_t frame_limit) {
  rules_ = &rules;
  frame_limit_ = frame_limit < ring::kMaxFrames ? frame_limit : ring::kMaxFrames;
  depth_ = reusable_depth_ = unchanged_depth_ = 0;
  memory_.reset(stack_top);
  frames_[0] = {.stack_pointer = UINTPTR_MAX, .hash = 0x243F6A8885A308D3ULL};
}

void StackWalker::change_generation(uint32_t generation) {
  generation_ = generation;
  reusable_depth_ = unchanged_depth_ = 0;
  for (CachedRule& cached : cached_rules_) {
    // Reading first leaves untouched pages clean.
    if (cached.return_address != 0) cached.return_address = 0;
  }
}

[[gnu::always_inline]] inline FrameRule StackWalker::rule_for(uintptr_t return_address) {
  // Each step of a walk waits for this lookup, so the address is computed in a way that takes one instruction.
  // The lowest bit is dropped because no call instruction is shorter than 2 bytes.
  const uintptr_t doubled_index = return_address & (kCachedRules - 1) * 2;
  auto& cached = at_address<CachedRule>(address_of(cached_rules_) + doubled_index * (sizeof(CachedRule) / 2));
  if (cached.return_address != return_address) [[unlikely]] {
    const FrameRule rule = rules_->find(return_address, generation_, search_);
    // A module can be loaded where generated code was, without a new generation.
    if (rule.kind == FrameRule::Kind::generated_code) return rule;
    cached = {return_address, rule};
  }
  return cached.rule;
}

// If a walk meets this frame or one of its callers, the frames outside that one are as they were.
[[gnu::always_inline]] inline uint32_t StackWalker::first_changed_frame(uintptr_t stack_pointer) const {
  if (reusable_depth_ == 0) return 0;
  const Frame* frame = &frames_[1];
  for (const Frame* last = &frames_[reusable_depth_]; frame != last; ++frame) {
    const uintptr_t top = frame->stack_pointer;
    if (top <= stack_pointer || return_address_at(top - frame->slots.return_address()) != frame->return_address) break;
    const uint32_t slot = frame->slots.frame_pointer();
    if (slot != 0 && word_at(top - slot) != frame->frame_pointer) break;
  }
  return frame - frames_;
}

[[gnu::always_inline]] inline uint64_t StackWalker::push_steps(uint32_t kept, uint32_t count) {
  if (kept < unchanged_depth_) unchanged_depth_ = kept;
  depth_ = kept + count;
  Frame* frame = &frames_[kept];
  uint64_t hash = frame->hash;
  bool is_needed = frame->needs_frame_pointer;
  for (const Step* step = steps_ + count; step-- != steps_;) {
    const uint32_t saved = step->rule.saved.frame_pointer();
    frame->slots = {step->rule.saved.return_address(), is_needed ? saved : 0};
    is_needed = (step->rule.kind == FrameRule::Kind::from_frame_pointer) | (is_needed & (saved == 0));
    hash = extend_hash(hash, step->return_address);
    ++frame;
    frame->return_address = step->return_address;
    frame->stack_pointer = step->stack_pointer;
    frame->hash = hash;
    frame->frame_pointer = step->frame_pointer;
    frame->needs_frame_pointer = is_needed;
  }
  return hash;
}

uint64_t StackWalker::walk(const CallerFrame& caller) {
  uintptr_t return_address = caller.return_address;
  uintptr_t stack_pointer = caller.stack_pointer();
  uintptr_t frame_pointer = caller.frame_pointer;
  if (!memory_.is_on_own_stack(stack_pointer)) [[unlikely]] {
    return walk_checking_reads(caller);
  }

  const uintptr_t top = memory_.top();
  const Frame* known = &frames_[first_changed_frame(stack_pointer)];
  Step* step = steps_;
  for (const Step* const end = steps_ + frame_limit_; step != end;) {
    if (stack_pointer >= known->stack_pointer) {
      while (known->stack_pointer < stack_pointer) --known;
      if (known->stack_pointer == stack_pointer && known->return_address == return_address &&
          (!known->needs_frame_pointer || known->frame_pointer == frame_pointer)) {
        const uint32_t kept = known - frames_;
        const uint32_t count = step - steps_;
        if (kept + count > frame_limit_) break;
        reusable_depth_ = kept + count;
        return push_steps(kept, count);
      }
    }

    const FrameRule rule = rule_for(return_address);
    *step++ = {return_address, stack_pointer, frame_pointer, rule};
    if (rule.kind == FrameRule::Kind::from_stack_pointer) [[likely]] {
      stack_pointer += rule.offset;
    } else if (rule.kind == FrameRule::Kind::from_frame_pointer) {
      if (frame_pointer > top || frame_pointer + rule.offset < stack_pointer + rule.deepest_slot()) break;
      stack_pointer = frame_pointer + rule.offset;
    } else if (rule.kind == FrameRule::Kind::outermost) {
      reusable_depth_ = step - steps_;
      return push_steps(0, reusable_depth_);
    } else {
      break;
    }
    if (stack_pointer > top) break;
    return_address = return_address_at(stack_pointer - rule.saved.return_address());
    if (return_address < kSmallestPage) break;
    // Without a branch: whether a function saves the register is hard to predict.
    const uintptr_t saved = word_at(stack_pointer - rule.deepest_slot());
    frame_pointer = rule.saved.frame_pointer() != 0 ? saved : frame_pointer;
  }
  return walk_checking_reads(caller);
}

// Turns `step` into its caller's; false if there is none.
bool StackWalker::step_out_checking_reads(Step& step, bool is_stack_guessed) {
  constexpr uintptr_t kSavedPairBytes = 2 * sizeof(uintptr_t);
  const auto read = [this](uintptr_t address, uintptr_t& value) {
    if (!memory_.can_read(address)) return false;
    value = word_at(address);
    return true;
  };
  const FrameRule rule = step.rule;
  uintptr_t caller_stack = 0;
  uintptr_t saved_at = step.frame_pointer;
  bool may_go_down = false;
  switch (rule.kind) {
    case FrameRule::Kind::from_stack_pointer:
    case FrameRule::Kind::from_frame_pointer:
      caller_stack =
          (rule.kind == FrameRule::Kind::from_stack_pointer ? step.stack_pointer : step.frame_pointer) + rule.offset;
      // After a guess, only the frame pointer is sure. It points to where the function has saved its caller's.
      if (!kFramePointerShowsStack && is_stack_guessed && rule.saved.frame_pointer() != 0) {
        caller_stack = step.frame_pointer + rule.saved.frame_pointer();
      }
      saved_at = rule.saved.frame_pointer() != 0 ? caller_stack - rule.saved.frame_pointer() : 0;
      break;
    case FrameRule::Kind::realigned:
      if (!read(step.frame_pointer - rule.offset, caller_stack)) return false;
      break;
    case FrameRule::Kind::generated_code:
      // A guess, so it is made only where it can be checked a little.
      if (step.frame_pointer >= memory_.top() || !memory_.is_on_own_stack(step.stack_pointer)) return false;
      caller_stack = step.frame_pointer + kSavedPairBytes;
      break;
    case FrameRule::Kind::go_code:
      // cgo calls C on the thread's stack, and the Go callers lie on that of their goroutine, which may be lower.
      caller_stack = step.frame_pointer + kSavedPairBytes;
      may_go_down = memory_.is_on_own_stack(step.stack_pointer) && !memory_.is_on_own_stack(caller_stack);
      if (step.frame_pointer == 0) return false;
      break;
    default:
      return false;
  }
  if ((caller_stack <= step.stack_pointer && !may_go_down) || (saved_at != 0 && !read(saved_at, step.frame_pointer)))
    return false;
  step.stack_pointer = caller_stack;
  if (!read(caller_stack - rule.saved.return_address(), step.return_address)) return false;
  step.return_address = plain_return_address(step.return_address);
  return step.return_address >= kSmallestPage;
}

// For fibers, generated code, unusual frames and stacks that get cut.
[[gnu::noinline]] uint64_t StackWalker::walk_checking_reads(const CallerFrame& caller) {
  Step step{caller.return_address, caller.stack_pointer(), caller.frame_pointer};
  uint32_t count = 0;
  bool is_stack_guessed = false;
  do {
    if (count == frame_limit_) return finish_slow_walk(count, true);
    is_stack_guessed = step.rule.kind == FrameRule::Kind::generated_code || step.rule.kind == FrameRule::Kind::go_code;
    step.rule = rule_for(step.return_address);
    if (step.rule.kind == FrameRule::Kind::needs_all_registers) return walk_with_all_registers(caller);
    steps_[count++] = step;
  } while (step_out_checking_reads(step, is_stack_guessed));
  return finish_slow_walk(count, false);
}

[[gnu::noinline]] uint64_t StackWalker::walk_with_all_registers(const CallerFrame& caller) {
  RegisterFile registers{};
  capture_registers(registers.values);
  FullUnwinder unwinder(registers, search_, memory_);
  steps_[0] = {.return_address = caller.return_address, .stack_pointer = caller.stack_pointer()};
  uint32_t count = 1;
  while (unwinder.stack_pointer() < caller.stack_pointer()) {
    if (!unwinder.step()) return finish_slow_walk(count, true);
  }
  while (unwinder.step()) {
    if (count == frame_limit_) return finish_slow_walk(count, true);
    steps_[count++] = {.return_address = unwinder.return_address(), .stack_pointer = unwinder.stack_pointer()};
  }
  return finish_slow_walk(count, false);
}

uint64_t StackWalker::finish_slow_walk(uint32_t count, bool is_cut) {
  if (is_cut) steps_[count++] = {.return_address = ring::kCutFrame};
  // A slow walk reads every frame anew. Those that equal the previous stack's need not be hashed or sent again.
  uint32_t kept = 0;
  for (; count > 0 && kept < depth_ && frames_[kept + 1].return_address == steps_[count - 1].return_address; ++kept) {
    frames_[kept + 1].stack_pointer = steps_[--count].stack_pointer;
  }
  reusable_depth_ = 0;
  return push_steps(kept, count);
}

}  // namespace mprofiler::preload
