// This processor's stub is only for a thread at the first instruction of a program, and only for system calls. So it
// has nothing to restore but the stack pointer, the signal mask and the place.
#pragma once

#include "tracer/arch/aarch64/registers.h"
#include "tracer/arch/common/call_stub.h"

namespace mprofiler::tracer::call_stub {

// A new program has yet to ask for one.
inline bool has_shadow_stack(std::string_view /*status*/) { return false; }

inline uint64_t request_address(const Registers& registers) { return registers.raw.regs[19]; }
inline uint64_t last_result(const Registers& registers) { return registers.raw.regs[20]; }

using Frame = std::array<uint64_t, 2>;
inline Frame make_frame(const Registers& original, uint64_t signal_mask, uint64_t /*errno_function*/) {
  return {signal_mask, original.pc()};
}
inline uint64_t frame_address(const Registers& original) { return original.stack_pointer() - sizeof(Frame); }

inline Registers entry_registers(const Registers& original, uint64_t code_address) {
  Registers entry = original;
  entry.set_pc(code_address);
  entry.set_stack_pointer(frame_address(original));
  return entry;
}

}  // namespace mprofiler::tracer::call_stub
