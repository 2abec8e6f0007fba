// The code that a borrowed thread runs. It moves to a stack of its own, saves the vector registers and errno, and then
// makes the calls that the tracer asks for, with a getpid before each for the tracer to stop it at. When it finds no
// request, it puts everything back and returns to where the thread was. So it needs no tracer to finish.
#pragma once

#include <string_view>

#include "tracer/arch/x86_64/registers.h"

namespace mprofiler::tracer::call_stub {

// Position-independent. Throws Error if this processor cannot run it.
std::string_view code();

// By the text of /proc/PID/status. The stub's last return would kill such a thread.
inline bool has_shadow_stack(std::string_view status) {
  return status.find("\nx86_Thread_features:\tshstk") != std::string_view::npos;
}

// Offsets in the code.
uint64_t after_asking();       // the thread has just made the system call that asks for a request
uint64_t after_restoring();    // it has just made its last; only the integer registers are still to be restored
uint64_t system_call_entry();  // a function that makes Request::system_call

constexpr unsigned kDescriptorSlots = 2;
constexpr uint64_t kScratchOffset = 0x100, kScratchBytes = 0x3f00;  // from the request; free for the tracer's data

struct Request {
  uint64_t function = 0;
  std::array<uint64_t, 6> arguments{};
  uint64_t system_call = 0;
  // 0, or from 1 the slot that keeps the result as a descriptor, to be closed at the end.
  uint64_t descriptor_slot = 0;
};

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
