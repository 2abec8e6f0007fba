// Where a detour of the tracer's enters the shim. The detour has pushed rbp, and put its own data there.
//
// A compiler that sees both a function and its caller relies on the registers that the function happens to keep, and
// may not align the stack for it. So the entry keeps all integer and SSE registers, and aligns the stack itself.
#pragma once

#include <array>
#include <cstdint>

namespace mprofiler::preload {

// What the function's caller gets back in these registers.
struct DetourRegisters {
  std::array<uintptr_t, 6> arguments;
  uintptr_t result;
};

// Defines `entry`, which calls hook(data, DetourRegisters&, const CallerFrame&).
#define MPROFILER_DEFINE_DETOUR_ENTRY(entry, hook)                                             \
  asm(".pushsection .text\n .type " #entry ", @function\n" #entry                              \
      ":\n"                                                                                    \
      ".cfi_startproc\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp, -16\n"                      \
      "push %rbp\n .cfi_def_cfa_offset 24\n"                                                   \
      "lea 8(%rsp), %rbp\n .cfi_def_cfa %rbp, 16\n"                                            \
      ".irp r, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi\n push %\\r\n .endr\n"                \
      "mov -8(%rbp), %rdi\n mov %rsp, %rsi\n mov %rbp, %rdx\n"                                 \
      "and $-16, %rsp\n sub $256, %rsp\n"                                                      \
      ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps %xmm\\n, 16*\\n(%rsp)\n .endr\n" \
      "call " #hook                                                                            \
      "\n"                                                                                     \
      ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n movaps 16*\\n(%rsp), %xmm\\n\n .endr\n" \
      "lea -80(%rbp), %rsp\n"                                                                  \
      ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n pop %\\r\n .endr\n"                 \
      "leave\n .cfi_def_cfa %rsp, 8\n .cfi_restore %rbp\n"                                     \
      "ret\n .cfi_endproc\n .size " #entry ", . - " #entry "\n .popsection");                  \
  extern "C" [[gnu::visibility("hidden")]] void entry()

}  // namespace mprofiler::preload
