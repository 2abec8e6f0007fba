#include "tracer/arch/x86_64/call_stub.h"

#include <cpuid.h>

#include "logformat/support/error.h"

// One mapping holds, from low to high: the stack, the request (rbx), its descriptor slots, scratch, the XSAVE area.
// rbp is the frame, r12 the address of errno and r13 its value.
asm(R"(
  .pushsection .rodata
  .set STACK_BYTES, 0x40000
  .set XSAVE_AREA, 0x4000
  .set ALL_BYTES, 0x50000
  .set SLOTS, 72
  .irp label, start, after_asking, after_restoring, system_call, end
  .globl mprofiler_stub_\label
  .endr
mprofiler_stub_start:
  mov $9, %eax  # mmap
  xor %edi, %edi
  mov $ALL_BYTES, %esi
  mov $3, %edx
  mov $0x22, %r10d
  or $-1, %r8
  xor %r9d, %r9d
  syscall
  test %rax, %rax
  js 4f
  mov %rsp, %rbp
  lea STACK_BYTES(%rax), %rbx
  mov %rbx, %rsp
  or $-1, %eax
  or $-1, %edx
  xsave64 XSAVE_AREA(%rbx)
  cld
  mov %eax, SLOTS+8(%rbx)
  mov %eax, SLOTS+16(%rbx)
  lea SLOTS(%rbx), %rax
  mov 8(%rbp), %rcx
  jrcxz 1f
  call *%rcx
1:mov %rax, %r12
  mov (%r12), %r13d

2:mov $39, %eax  # getpid
  syscall
mprofiler_stub_after_asking:
  xor %eax, %eax
  xchg %rax, (%rbx)
  test %rax, %rax
  jz 3f
  mov 8(%rbx), %rdi
  mov 16(%rbx), %rsi
  mov 24(%rbx), %rdx
  mov 32(%rbx), %rcx
  mov 40(%rbx), %r8
  mov 48(%rbx), %r9
  call *%rax
  mov %rax, %r15
  mov 64(%rbx), %rcx
  mov %rax, SLOTS(%rbx,%rcx,8)
  jmp 2b

3:mov SLOTS+8(%rbx), %edi
  call 5f
  mov SLOTS+16(%rbx), %edi
  call 5f
  mov %r13d, (%r12)
  or $-1, %eax
  or $-1, %edx
  xrstor64 XSAVE_AREA(%rbx)
  mov %rbp, %rsp
  mov $11, %eax  # munmap
  lea -STACK_BYTES(%rbx), %rdi
  mov $ALL_BYTES, %esi
  syscall
4:mov $14, %eax  # rt_sigprocmask
  mov $2, %edi
  mov %rsp, %rsi
  xor %edx, %edx
  mov $8, %r10d
  syscall
mprofiler_stub_after_restoring:
  .irp name, rax, rax, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
  pop %\name
  .endr
  popfq
  ret $128

5:test %edi, %edi
  js 6f
  mov $3, %eax  # close
  syscall
6:ret

mprofiler_stub_system_call:
  mov 56(%rbx), %rax
  mov %rcx, %r10
  syscall
  ret
mprofiler_stub_end:
  .popsection
)");

namespace mprofiler::tracer::call_stub {
namespace {

bool can_save_vector_registers() {
  constexpr unsigned kXsaveLeaf = 0xd, kXsaveRoom = 0xc000;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_OSXSAVE) != 0 &&
         __get_cpuid_count(kXsaveLeaf, 0, &a, &b, &c, &d) != 0 && b <= kXsaveRoom;
}

}  // namespace

std::string_view code() {
  static const bool is_supported = can_save_vector_registers();
  if (!is_supported) throw Error("this processor lacks XSAVE, so a thread's registers cannot be kept safe");
  return {mprofiler_stub_start, offset_of(mprofiler_stub_end)};
}

Frame make_frame(const Registers& original, uint64_t signal_mask, uint64_t errno_function) {
  const user_regs_struct r = original.resumed().raw;
  return {signal_mask, errno_function, r.r15, r.r14, r.r13, r.r12, r.r11, r.r10,    r.r9, r.r8,
          r.rbp,       r.rdi,          r.rsi, r.rdx, r.rcx, r.rbx, r.rax, r.eflags, r.rip};
}

Registers entry_registers(const Registers& original, uint64_t code_address) {
  Registers entry = original.resumed();
  entry.set_pc(code_address);
  entry.set_stack_pointer(frame_address(original));
  return entry;
}

}  // namespace mprofiler::tracer::call_stub
