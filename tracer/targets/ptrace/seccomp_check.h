// A seccomp filter can kill a process for a system call that it would never make itself, but that we would.
#pragma once

#include "tracer/targets/ptrace/tracee.h"

namespace mprofiler::tracer {

enum class SystemCallsOf { shim, trampolines };

// Throws Error unless the stopped thread can be expected to survive those calls.
void check_seccomp(const Tracee& tracee, SystemCallsOf user);

}  // namespace mprofiler::tracer
