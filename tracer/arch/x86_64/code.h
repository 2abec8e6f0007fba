// What the tracer can do with this processor's machine code.
#pragma once

#include "tracer/arch/common/instruction.h"
#include "tracer/arch/common/trampoline.h"

namespace mprofiler::tracer {

// Whether a thread can be borrowed in the middle of its work, and trampolines can report calls. Attaching and the
// ptrace back end need both.
constexpr bool kCanEnterRunningCode = true;

constexpr size_t kDirectCallBytes = 5;
// The jump that is written over a function's first bytes.
constexpr size_t kEntryJumpBytes = 5;

// What a signal handler returns to: mov $SYS_rt_sigreturn, %rax; syscall.
constexpr std::string_view kSignalReturnCode("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);

}  // namespace mprofiler::tracer
