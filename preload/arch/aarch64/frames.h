// How a function's frame leads to its caller's. The x86_64 folder explains the names that both have.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace mprofiler::preload {

// A call leaves its return address in x30, and so the program counter needs a column of its own.
constexpr unsigned kFramePointer = 29, kReturnAddress = 30, kStackPointer = 31, kProgramCounter = 32,
                   kRegisterCount = 33;

[[gnu::always_inline]] inline void capture_registers(uintptr_t (&registers)[kRegisterCount]) {
  register uintptr_t* base asm("x0") = registers;
  asm volatile(
      ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30\n str x\\n, [%0, 8*\\n]\n .endr\n"
      "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 8*31]"
      :
      : "r"(base)
      : "x16", "x17", "memory");
}

// A compiler may save x29 and x30 anywhere in a frame, so this is a copy, on the hook's stack.
struct CallerFrame {
  uintptr_t frame_pointer;
  uintptr_t return_address;
  uintptr_t stack_at_call;

  uintptr_t stack_pointer() const { return stack_at_call; }
};
using KeptCaller = const CallerFrame;

#define MPROFILER_CALLER()                                                                     \
  (::mprofiler::preload::CallerFrame{*static_cast<uintptr_t*>(__builtin_frame_address(0)),     \
                                     reinterpret_cast<uintptr_t>(__builtin_return_address(0)), \
                                     reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())})

// x29 is saved as a pair with x30, or not at all.
class SavedSlots {
 public:
  static constexpr bool can_hold(int64_t return_address, int64_t frame_pointer) {
    return return_address >= 8 && return_address % 8 == 0 && return_address / 8 <= UINT16_MAX / 2 &&
           (frame_pointer == 0 || frame_pointer == return_address + 8);
  }

  SavedSlots() = default;
  constexpr SavedSlots(int64_t return_address, int64_t frame_pointer)
      : words_above_(return_address / 8 - 1), is_pair_(frame_pointer != 0) {}

  constexpr uint32_t return_address() const { return words_above_ * 8 + 8; }
  constexpr uint32_t frame_pointer() const { return is_pair_ != 0 ? return_address() + 8 : 0; }

 private:
  uint16_t words_above_ : 15;
  uint16_t is_pair_ : 1;
};

constexpr bool kFramePointerShowsStack = false;

// Pointer authentication puts a signature into the high bits. A processor without it skips this instruction.
inline uintptr_t plain_return_address(uintptr_t saved) {
  register uintptr_t link asm("x30") = saved;
  asm("hint 7  // xpaclri" : "+r"(link));
  return link;
}

// The kernel's code for this has no table, or before Linux 5.8 one that skips the interrupted function. `address` must
// lie in a module's code.
inline uintptr_t place_of_interrupted_registers(uintptr_t address) {
  constexpr uint32_t kChooseSignalReturn = 0xd2801168, kSystemCall = 0xd4000001;
  const auto* code = reinterpret_cast<const uint32_t*>(address);
  if (address % sizeof *code != 0 || code[0] != kChooseSignalReturn || code[1] != kSystemCall) return 0;
  return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
}

}  // namespace mprofiler::preload
