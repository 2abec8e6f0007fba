// How a function's frame leads to its caller's.
#pragma once

#include <cstdint>

namespace mprofiler::preload {

// DWARF's numbers for the registers.
constexpr unsigned kFramePointer = 6, kStackPointer = 7, kReturnAddress = 16, kProgramCounter = 16, kRegisterCount = 17;

// Stores the registers that a call preserves, as they are at this point of the calling function.
[[gnu::always_inline]] inline void capture_registers(uintptr_t (&registers)[kRegisterCount]) {
  asm volatile(
      "mov %%rbx, 24(%0)\n mov %%rbp, 48(%0)\n mov %%rsp, 56(%0)\n"
      "mov %%r12, 96(%0)\n mov %%r13, 104(%0)\n mov %%r14, 112(%0)\n mov %%r15, 120(%0)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 128(%0)"
      :
      : "D"(registers)
      : "rax", "memory");
}

// What __builtin_frame_address(0) points to. It is all that unwinding needs to know of a hook's caller.
struct CallerFrame {
  uintptr_t frame_pointer;
  uintptr_t return_address;

  uintptr_t stack_pointer() const { return reinterpret_cast<uintptr_t>(this + 1); }
};
// For a member that keeps the result of MPROFILER_CALLER().
using KeptCaller = const CallerFrame&;

// In an always-inlined function, this is the caller of the function that it was inlined into.
#define MPROFILER_CALLER() (*static_cast<const ::mprofiler::preload::CallerFrame*>(__builtin_frame_address(0)))

// How far below its caller's stack pointer a function has saved the return address and the frame pointer.
class SavedSlots {
 public:
  // A depth of 0 says that the frame pointer is not saved.
  static constexpr bool can_hold(int64_t return_address, int64_t frame_pointer) {
    return return_address == 8 &&
           (frame_pointer == 0 || (frame_pointer >= 16 && frame_pointer <= UINT16_MAX && frame_pointer % 8 == 0));
  }

  SavedSlots() = default;
  constexpr SavedSlots(int64_t /*return_address*/, int64_t frame_pointer) : frame_pointer_(frame_pointer) {}

  static constexpr uint32_t return_address() { return 8; }
  constexpr uint32_t frame_pointer() const { return frame_pointer_; }

 private:
  uint16_t frame_pointer_;
};

// Whether the caller's stack pointer is always right above the pair of words that a frame pointer points to.
constexpr bool kFramePointerShowsStack = true;

// A return address as it was saved, without its signature. This processor signs none.
constexpr uintptr_t plain_return_address(uintptr_t saved) { return saved; }

// If the code at `address` returns from a signal handler and has no unwind table to say so: how far above the stack
// pointer the interrupted registers lie, in DWARF's order. Otherwise 0. Here the C library has a table for that code.
constexpr uintptr_t place_of_interrupted_registers(uintptr_t /*address*/) { return 0; }

}  // namespace mprofiler::preload
