// The slow way to unwind: it tracks every register and evaluates DWARF expressions, so it also gets through signal
// frames and hand-written assembly.
#pragma once

#include "preload/unwind/stack_memory.h"
#include "preload/unwind/unwind_row.h"

namespace mprofiler::preload {

struct RegisterFile {
  uintptr_t values[kRegisterCount];
};

// False if the expression is not understood or would read memory that is not readable.
bool evaluate_expression(const uint8_t* expression, const RegisterFile& registers, const uintptr_t* cfa,
                         StackMemory& memory, uintptr_t& result);

class FullUnwinder {
 public:
  // `registers` come from capture_registers, in a function that has not returned.
  FullUnwinder(const RegisterFile& registers, RowSearch& search, StackMemory& memory)
      : registers_(registers), search_(search), memory_(memory) {}

  // Moves to the caller; false if there is none.
  bool step();

  uintptr_t stack_pointer() const { return registers_.values[kStackPointer]; }
  // For an interrupted frame, one byte into the instruction: everyone looks up a return address minus one.
  uintptr_t return_address() const { return registers_.values[kProgramCounter] + (is_interrupted_ ? 1 : 0); }

 private:
  bool recover(const RegisterRule& rule, uintptr_t cfa, uintptr_t& value);

  RegisterFile registers_;
  RowSearch& search_;
  StackMemory& memory_;
  bool is_interrupted_ = true;
};

}  // namespace mprofiler::preload
