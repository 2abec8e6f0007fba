// Finds the descriptor that a thread has, or has left, at the top of a stack.
#pragma once

#include "logformat/support/processor.h"
#include "tracer/arch/arch.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

// 0 if there is none. It looks only at the pieces of `stack` that `may_read(address)` allows.
template <class MayRead>
uint64_t descriptor_at_top(const Memory& memory, AddressSpan stack, const MayRead& may_read) {
  using Words = std::array<uint64_t, kSmallestPage / sizeof(uint64_t)>;
  for (uint64_t depth = kSmallestPage; depth <= std::min(kDeepestDescriptor, stack.size()); depth += kSmallestPage) {
    const uint64_t start = stack.end - depth;
    const auto words = may_read(start) ? memory.read<Words>(start) : std::nullopt;
    for (uint64_t offset = 0; words && offset < kSmallestPage; offset += kDescriptorMarkSpacing) {
      const uint64_t found = descriptor_marked_by(start + offset, std::span(*words).subspan(offset / sizeof(uint64_t)));
      if (found != 0) return found;
    }
  }
  return 0;
}

}  // namespace mprofiler::tracer
