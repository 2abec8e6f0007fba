#include "preload/unwind/full_unwinder.h"

namespace mprofiler::preload {

bool FullUnwinder::recover(const RegisterRule& rule, uintptr_t cfa, uintptr_t& value) {
  using Kind = RegisterRule::Kind;
  switch (rule.kind) {
    case Kind::unchanged:
      return true;
    case Kind::undefined:
      value = 0;
      return true;
    case Kind::in_register:
      if (static_cast<uint64_t>(rule.operand) >= kRegisterCount) return false;
      value = registers_.values[rule.operand];
      return true;
    case Kind::at_offset:
    case Kind::is_offset:
      value = cfa + rule.operand;
      break;
    case Kind::at_expression:
    case Kind::is_expression:
      if (!evaluate_expression(reinterpret_cast<const uint8_t*>(rule.operand), registers_, &cfa, memory_, value)) {
        return false;
      }
      break;
  }
  if (rule.kind == Kind::is_offset || rule.kind == Kind::is_expression) return true;
  if (!memory_.can_read(value)) return false;
  value = at_address<uintptr_t>(value);
  return true;
}

bool FullUnwinder::step() {
  const RowResult result = find_unwind_row(return_address() - 1, search_);
  // AArch64's linker gives its stubs no table. Their return address is still in its register.
  if (kReturnAddress != kProgramCounter && result == RowResult::no_row && is_interrupted_) {
    registers_.values[kProgramCounter] = plain_return_address(registers_.values[kReturnAddress]);
    is_interrupted_ = false;
    return registers_.values[kProgramCounter] >= kSmallestPage;
  }
  if (result != RowResult::found) return false;
  const UnwindRow& row = search_.row;

  uintptr_t cfa = 0;
  if (row.cfa_expression != nullptr) {
    if (!evaluate_expression(row.cfa_expression, registers_, nullptr, memory_, cfa)) return false;
  } else {
    if (row.cfa_register >= kRegisterCount) return false;
    cfa = registers_.values[row.cfa_register] + row.cfa_offset;
  }

  RegisterFile caller = registers_;
  caller.values[kStackPointer] = cfa;
  for (unsigned number = 0; number < kRegisterCount; ++number) {
    if (!recover(row.registers[number], cfa, caller.values[number])) return false;
  }
  if (!search_.is_signal_frame) caller.values[kProgramCounter] = plain_return_address(caller.values[kReturnAddress]);
  const bool has_moved = caller.values[kStackPointer] != stack_pointer() ||
                         caller.values[kProgramCounter] != registers_.values[kProgramCounter];
  registers_ = caller;
  is_interrupted_ = search_.is_signal_frame;
  return has_moved && caller.values[kProgramCounter] >= kSmallestPage;
}

}  // namespace mprofiler::preload
