#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {

std::optional<DwarfRegisters> StackWalk::guess_caller() const {
  DwarfRegisters caller = registers_;
  // A stub, or a function at its first instruction, has its return address on top of the stack.
  const uint64_t top = stack_.word_at(stack_pointer()).value_or(0);
  if (is_interrupted_ && is_code_(top)) {
    caller[kDwarfReturnAddress] = top;
    caller[kDwarfStackPointer] += sizeof top;
    return caller;
  }
  // A register that points further away most likely holds something else than a frame.
  constexpr uint64_t kLargestFrame = 64 << 10;
  const uint64_t frame = registers_[kDwarfFramePointer];
  if (frame > stack_pointer() + kLargestFrame) return std::nullopt;
  const auto outer_frame = stack_.word_at(frame), return_address = stack_.word_at(frame + sizeof frame);
  if (!outer_frame || !return_address) return std::nullopt;
  caller[kDwarfFramePointer] = *outer_frame;
  caller[kDwarfReturnAddress] = *return_address;
  caller[kDwarfStackPointer] = frame + 2 * sizeof frame;
  return caller;
}

StackWalk::Step StackWalk::step(const FrameRule* rule) {
  if (rule != nullptr && rule->is_outermost) return Step::outermost;
  const auto caller = rule != nullptr ? rule->caller_of(registers_, stack_) : guess_caller();
  if (!caller) {
    // The loader's entry point has no table, and clears the frame pointer.
    const bool is_entry_point = rule == nullptr && is_code_(address()) && registers_[kDwarfFramePointer] == 0;
    return is_entry_point ? Step::outermost : Step::lost;
  }
  if ((*caller)[kDwarfReturnAddress] == 0) return Step::outermost;
  // A signal handler can have a stack of its own. Otherwise a caller's frame lies higher, though an interrupted
  // function, such as vfork, can have its return address outside the stack.
  const bool is_signal_frame = rule != nullptr && rule->is_signal_frame;
  if (!is_signal_frame && (*caller)[kDwarfStackPointer] < stack_pointer() + (is_interrupted_ ? 0 : 1))
    return Step::lost;
  is_interrupted_ = is_signal_frame;
  registers_ = *caller;
  return Step::moved;
}

}  // namespace mprofiler::tracer
