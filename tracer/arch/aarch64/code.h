// What the tracer can do with this processor's machine code.
#pragma once

#include "tracer/arch/common/instruction.h"
#include "tracer/arch/common/trampoline.h"

namespace mprofiler::tracer {

constexpr bool kCanEnterRunningCode = false;

constexpr size_t kDirectCallBytes = 4;
constexpr size_t kEntryJumpBytes = 4;

// mov x8, SYS_rt_sigreturn; svc 0.
constexpr std::string_view kSignalReturnCode("\x68\x11\x80\xd2\x01\0\0\xd4", 8);

}  // namespace mprofiler::tracer
