#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {

// The kernel points the frame pointer to a second copy of two of the registers, by which its frame is known.
std::optional<DwarfRegisters> StackWalk::interrupted_by_signal() const {
  const uint64_t start = stack_pointer() + kInterruptedRegistersOffset, copy = registers_[kDwarfFramePointer];
  DwarfRegisters saved;
  if (kInterruptedRegistersOffset == 0 || copy < start + sizeof saved) return std::nullopt;
  for (size_t number = 0; number < saved.size(); ++number)
    saved[number] = stack_.word_at(start + number * sizeof start).value_or(0);
  const bool is_copied = stack_.word_at(copy) == saved[kDwarfFramePointer] &&
                         stack_.word_at(copy + sizeof copy) == saved[kDwarfReturnAddress];
  return is_copied && saved[kDwarfProgramCounter] != 0 ? std::optional(saved) : std::nullopt;
}

// A stub, or a function at its first instruction, has its return address where the call left it.
std::optional<DwarfRegisters> StackWalk::caller_of_frameless() const {
  if (!is_interrupted_) return std::nullopt;
  // In generated code, the register may still hold the return address of an earlier call.
  const uint64_t link = is_code_(pc()) ? plain_return_address(registers_[kDwarfReturnAddress]) : 0;
  const uint64_t address = kBytesPushedByCall != 0 ? stack_.word_at(stack_pointer()).value_or(0) : link;
  if (!is_code_(address)) return std::nullopt;
  DwarfRegisters caller = registers_;
  caller[kDwarfProgramCounter] = address;
  caller[kDwarfStackPointer] += kBytesPushedByCall;
  return caller;
}

std::optional<DwarfRegisters> StackWalk::caller_by_frame_pointer() const {
  DwarfRegisters caller = registers_;
  // A register that points further away most likely holds something else than a frame.
  constexpr uint64_t kLargestFrame = 64 << 10;
  const uint64_t frame = registers_[kDwarfFramePointer];
  if (frame > stack_pointer() + kLargestFrame) return std::nullopt;
  const auto outer_frame = stack_.word_at(frame), return_address = stack_.word_at(frame + sizeof frame);
  if (!outer_frame || !return_address) return std::nullopt;
  caller[kDwarfFramePointer] = *outer_frame;
  caller[kDwarfProgramCounter] = plain_return_address(*return_address);
  caller[kDwarfStackPointer] = frame + 2 * sizeof frame;
  return caller;
}

StackWalk::Step StackWalk::step(const FrameRule* rule) {
  if (rule != nullptr && rule->is_outermost) return Step::outermost;
  if (!knows_stack_pointer_) rule = nullptr;
  if (const auto interrupted = rule == nullptr ? interrupted_by_signal() : std::nullopt) {
    registers_ = *interrupted;
    is_interrupted_ = true;
    return Step::moved;
  }
  auto caller = rule != nullptr ? rule->caller_of(registers_, stack_) : caller_of_frameless();
  if (!caller && rule == nullptr) {
    caller = caller_by_frame_pointer();
    // Unless the call has pushed the return address, a frame pointer may point anywhere into its frame.
    knows_stack_pointer_ = kBytesPushedByCall != 0;
  }
  if (!caller) {
    // The loader's entry point has no table, and clears the frame pointer.
    const bool is_entry_point = rule == nullptr && is_code_(address()) && registers_[kDwarfFramePointer] == 0;
    return is_entry_point ? Step::outermost : Step::lost;
  }
  if ((*caller)[kDwarfProgramCounter] == 0) return Step::outermost;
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
