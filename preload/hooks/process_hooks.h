#pragma once

#include "logformat/ring/shim_calls.h"

namespace mprofiler::preload {

// Hooks pidfd_spawn and pidfd_spawnp, if the C library has them. The shim does not export these names, since programs
// test for them and would call them on a glibc before 2.39.
void hook_pidfd_spawn();

// For syscall(SYS_execve, ...) and syscall(SYS_execveat, ...).
long exec_by_system_call(long number, const ring::CallArguments& arguments);

}  // namespace mprofiler::preload
