// This processor's stub moves to a stack of its own, and saves the vector registers and errno.
#pragma once

#include <string_view>

#include "tracer/arch/common/call_stub.h"
#include "tracer/arch/x86_64/registers.h"

namespace mprofiler::tracer::call_stub {

// By the text of /proc/PID/status. The stub's last return would kill such a thread.
inline bool has_shadow_stack(std::string_view status) {
  return status.find("\nx86_Thread_features:\tshstk") != std::string_view::npos;
}

// These two hold while the thread is stopped after asking.
inline uint64_t request_address(const Registers& registers) { return registers.raw.rbx; }
inline uint64_t last_result(const Registers& registers) { return registers.raw.r15; }

// What the stub restores the thread from. It lies right below the red zone.
using Frame = std::array<uint64_t, 19>;
// `errno_function` is __errno_location, or 0 if no request will touch errno.
Frame make_frame(const Registers& original, uint64_t signal_mask, uint64_t errno_function);
inline uint64_t frame_address(const Registers& original) { return original.stack_pointer() - kRedZone - sizeof(Frame); }

Registers entry_registers(const Registers& original, uint64_t code_address);

}  // namespace mprofiler::tracer::call_stub
