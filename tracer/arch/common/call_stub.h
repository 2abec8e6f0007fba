// The code that a borrowed thread runs. It makes the calls that the tracer asks for, with a getpid before each for the
// tracer to stop it at. When it finds no request, it puts everything back and returns to where the thread was. So it
// needs no tracer to finish.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

extern "C" const char mprofiler_stub_start[], mprofiler_stub_after_asking[], mprofiler_stub_after_restoring[],
    mprofiler_stub_system_call[], mprofiler_stub_end[];

namespace mprofiler::tracer::call_stub {

// Position-independent. Throws Error if this processor cannot run it.
std::string_view code();

inline uint64_t offset_of(const char* label) {
  return reinterpret_cast<uint64_t>(label) - reinterpret_cast<uint64_t>(mprofiler_stub_start);
}
// The thread has just made the system call that asks for a request.
inline uint64_t after_asking() { return offset_of(mprofiler_stub_after_asking); }
// It has just made its last; only the integer registers are still to be restored.
inline uint64_t after_restoring() { return offset_of(mprofiler_stub_after_restoring); }
// A function that makes Request::system_call.
inline uint64_t system_call_entry() { return offset_of(mprofiler_stub_system_call); }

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
