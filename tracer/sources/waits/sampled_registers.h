#pragma once

#include "tracer/arch/arch.h"
#include "tracer/sources/waits/bpf/events.h"

namespace mprofiler::tracer {

// The registers of a sleeping thread in the order of a perf sample, which the unwinder takes.
inline std::array<uint64_t, kSampledRegisterCount> sampled_registers_of(const wait_call& call) {
  std::array<uint64_t, kSampledRegisterCount> registers{};
  // vfork keeps its return address in the register of the first argument.
  registers[PERF_REG_X86_DI] = call.arguments[0];
  registers[PERF_REG_X86_BP] = call.frame_pointer;
  registers[PERF_REG_X86_SP] = call.stack_pointer;
  registers[PERF_REG_X86_IP] = call.instruction;
  return registers;
}

}  // namespace mprofiler::tracer
