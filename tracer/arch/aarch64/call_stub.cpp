#include "tracer/arch/aarch64/call_stub.h"

// One mapping holds the request (x19), its descriptor slots and scratch. The frame is at the stack pointer.
asm(R"(
  .pushsection .rodata
  .balign 4
  .set ALL_BYTES, 0x4000
  .set SLOTS, 72
  .irp label, start, after_asking, after_restoring, system_call, end
  .globl mprofiler_stub_\label
  .endr
mprofiler_stub_start:
  mov x0, 0
  mov x1, ALL_BYTES
  mov x2, 3
  mov x3, 0x22
  mov x4, -1
  mov x5, 0
  mov x8, 222  // mmap
  svc 0
  tbnz x0, 63, 4f
  mov x19, x0
  stp x4, x4, [x19, SLOTS+8]

2:mov x8, 172  // getpid
  svc 0
mprofiler_stub_after_asking:
  ldr x16, [x19]
  cbz x16, 3f
  str xzr, [x19]
  ldp x0, x1, [x19, 8]
  ldp x2, x3, [x19, 24]
  ldp x4, x5, [x19, 40]
  blr x16
  mov x20, x0
  ldr x1, [x19, 64]
  add x1, x19, x1, lsl 3
  str x0, [x1, SLOTS]
  b 2b

3:ldr x0, [x19, SLOTS+8]
  bl 5f
  ldr x0, [x19, SLOTS+16]
  bl 5f
  mov x0, x19
  mov x1, ALL_BYTES
  mov x8, 215  // munmap
  svc 0
4:mov x0, 2
  mov x1, sp
  mov x2, 0
  mov x3, 8
  mov x8, 135  // rt_sigprocmask
  svc 0
mprofiler_stub_after_restoring:
  ldp x0, x16, [sp], 16
  mov x0, 0  // or the program would take it for a function to call at exit
  ret x16

5:tbnz x0, 63, 6f
  mov x8, 57  // close
  svc 0
6:ret

mprofiler_stub_system_call:
  hint 34  // bti c
  ldr x8, [x19, 56]
  svc 0
  ret
mprofiler_stub_end:
  .popsection
)");

namespace mprofiler::tracer::call_stub {

std::string_view code() { return {mprofiler_stub_start, offset_of(mprofiler_stub_end)}; }

}  // namespace mprofiler::tracer::call_stub
