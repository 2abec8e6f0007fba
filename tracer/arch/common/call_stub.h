// The code that a borrowed thread runs. It makes the calls that the tracer asks for, with a getpid before each for the
// tracer to stop it at. When it finds no request, it puts everything back and returns to where the thread was. So it
// needs no tracer to finish.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mprofiler::tracer::call_stub {

// Position-independent. Throws Error if this processor cannot run it.
std::string_view code();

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

}  // namespace mprofiler::tracer::call_stub
