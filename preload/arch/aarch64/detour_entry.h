// Where a detour of the tracer's enters the shim. The detour has put its own data into x17.
//
// A compiler that sees both a function and its caller relies on the registers that the function happens to keep. So the
// entry keeps all integer and vector registers but x16 and x17, which any call may change on its way.
#pragma once

#include <array>
#include <cstdint>

namespace mprofiler::preload {

// What the function's caller gets back in these registers. The result takes the place of the first argument.
union DetourRegisters {
  std::array<uintptr_t, 6> arguments;
  uintptr_t result;
};

// Defines `entry`, which calls hook(data, DetourRegisters&, const CallerFrame&). From the stack pointer up, its frame
// holds the CallerFrame, x0 to x18 from offset 32, and the vector registers from offset 192.
#define MPROFILER_DEFINE_DETOUR_ENTRY(entry, hook)                                                           \
  asm(".pushsection .text\n .balign 4\n .type " #entry ", %function\n" #entry                                \
      ":\n"                                                                                                  \
      ".cfi_startproc\n mov x16, sp\n sub sp, sp, 704\n .cfi_def_cfa_offset 704\n"                           \
      "stp x29, x30, [sp]\n .cfi_offset x29, -704\n .cfi_offset x30, -696\n"                                 \
      "mov x29, sp\n str x16, [sp, 16]\n"                                                                    \
      ".irp n, " MPROFILER_KEPT_INTEGERS                                                                     \
      "\n str x\\n, [sp, 32+8*\\n]\n .endr\n"                                                                \
      ".irp n, " MPROFILER_KEPT_VECTORS                                                                      \
      "\n str q\\n, [sp, 192+16*\\n]\n .endr\n"                                                              \
      "mov x0, x17\n add x1, sp, 32\n mov x2, sp\n bl " #hook                                                \
      "\n"                                                                                                   \
      ".irp n, " MPROFILER_KEPT_VECTORS                                                                      \
      "\n ldr q\\n, [sp, 192+16*\\n]\n .endr\n"                                                              \
      ".irp n, " MPROFILER_KEPT_INTEGERS                                                                     \
      "\n ldr x\\n, [sp, 32+8*\\n]\n .endr\n"                                                                \
      "ldp x29, x30, [sp]\n .cfi_restore x29\n .cfi_restore x30\n add sp, sp, 704\n .cfi_def_cfa_offset 0\n" \
      "ret\n .cfi_endproc\n .size " #entry ", . - " #entry "\n .popsection");                                \
  extern "C" [[gnu::visibility("hidden")]] void entry()

#define MPROFILER_KEPT_INTEGERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18"
#define MPROFILER_KEPT_VECTORS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

}  // namespace mprofiler::preload
