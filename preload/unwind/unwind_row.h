// Finds the row of a module's unwind table for one address. Takes no lock and makes no system call.
#pragma once

#include <cstdint>

#include "preload/arch/machine.h"

namespace mprofiler::preload {

// Where the caller's value of a register is.
struct RegisterRule {
  enum class Kind : uint8_t {
    unchanged,
    undefined,
    at_offset,  // from the CFA: the caller's stack pointer
    is_offset,
    in_register,
    at_expression,
    is_expression,
  };
  Kind kind;
  int64_t operand;  // an offset, a register, or the address of an expression's length
};

struct UnwindRow {
  const uint8_t* cfa_expression;  // if null, the CFA is a register plus an offset
  uint64_t cfa_register;
  int64_t cfa_offset;
  RegisterRule registers[kRegisterCount];
};

// Too large for the stacks that hooks run on, so each thread keeps one.
struct RowSearch {
  static constexpr unsigned kMaxRemembered = 6;

  UnwindRow row;
  bool is_signal_frame;  // its "return address" is the interrupted instruction itself

  UnwindRow initial;
  UnwindRow remembered[kMaxRemembered];
};

// The entry whose function starts last at or before `address`, from the sorted table in .eh_frame_hdr.
const uint8_t* search_frame_table(const uint8_t* header, uintptr_t address);

enum class RowResult { found, no_row, no_module };

RowResult find_unwind_row(uintptr_t address, RowSearch& search);

}  // namespace mprofiler::preload
