#pragma once

#include "tracer/arch/arch.h"
#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer {

// Of a thread that is stopped, or was when it left a core.
inline void note_registers(InspectedThread& thread, const Registers& registers) {
  const DwarfRegisters values = to_dwarf_order(registers);
  thread.stack_pointer = registers.stack_pointer();
  thread.registers.assign(values.begin(), values.end());
  thread.has_all_registers = true;
  thread.is_in_system_call = registers.system_call() >= 0;
}

// Of one that sleeps.
inline void note_registers(InspectedThread& thread, const SystemCallState& call) {
  thread.stack_pointer = call.stack_pointer;
  thread.registers.assign(kSampledRegisterCount, 0);
  thread.registers[kDwarfStackPointer] = call.stack_pointer;
  thread.registers[kDwarfProgramCounter] = call.instruction;
  thread.is_in_system_call = call.number >= 0;
}

}  // namespace mprofiler::tracer
