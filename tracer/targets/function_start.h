// The code of a function that is about to get a jump over its start.
#pragma once

#include "tracer/arch/arch.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

// A plan that says nothing yet of what the trampoline is to do.
inline TrampolinePlan read_function(const Memory& memory, AddressSpan function) {
  constexpr size_t kLargestFunction = 1 << 20, kBeyond = 16;
  TrampolinePlan plan{.function = function.start, .size = std::min<size_t>(function.size(), kLargestFunction)};
  plan.code = memory.read_bytes(function.start, plan.size + kBeyond);
  return plan;
}

}  // namespace mprofiler::tracer
