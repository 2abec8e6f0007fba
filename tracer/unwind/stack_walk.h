// The tracer's unwinder, for stopped threads and for copies of stacks alike. Where code has no unwind table, it follows
// the frame pointer.
#pragma once

#include <functional>

#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {

class StackWalk {
 public:
  enum class Step { moved, outermost, lost };
  using IsCode = std::function<bool(uint64_t address)>;

  // Starts at the innermost frame. `stack` must outlive it.
  StackWalk(const DwarfRegisters& registers, const StackMemory& stack, IsCode is_code)
      : registers_(registers), stack_(stack), is_code_(std::move(is_code)) {}

  uint64_t pc() const { return registers_[kDwarfProgramCounter]; }
  uint64_t stack_pointer() const { return registers_[kDwarfStackPointer]; }
  const DwarfRegisters& registers() const { return registers_; }
  // Within the instruction that is under way. In a caller, that is the one before the pc.
  uint64_t address() const { return pc() - (is_interrupted_ ? 0 : 1); }

  // Goes to the caller. `rule` is the one for address(), or null if there is none.
  Step step(const FrameRule* rule);

 private:
  std::optional<DwarfRegisters> interrupted_by_signal() const;
  std::optional<DwarfRegisters> caller_of_frameless() const;
  std::optional<DwarfRegisters> caller_by_frame_pointer() const;

  DwarfRegisters registers_;
  const StackMemory& stack_;
  IsCode is_code_;
  bool is_interrupted_ = true;
  bool knows_stack_pointer_ = true;
};

}  // namespace mprofiler::tracer
