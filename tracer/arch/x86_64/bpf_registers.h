// For the BPF programs: the registers that a thread had in user space. Their layout is part of the ptrace ABI.
#pragma once

struct user_registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp;
};

static __always_inline void read_call(struct task_struct* task, struct wait_call* call) {
  const __u16 code_segment_64 = 0x33;
  const __s64 no_known_call = 1 << 30;
  struct user_registers registers;
  bpf_probe_read_kernel(&registers, sizeof registers, (void*)bpf_task_pt_regs(task));
  // A 32-bit program numbers its calls differently.
  call->number = (__u16)registers.cs == code_segment_64 ? (__s64)registers.orig_ax : no_known_call;
  call->arguments[0] = registers.di;
  call->arguments[1] = registers.si;
  call->arguments[2] = registers.dx;
  call->instruction = registers.ip;
  call->stack_pointer = registers.sp;
  call->frame_pointer = registers.bp;
}
