// Finds out, without touching a process, whether and how its allocations can be recorded.
#pragma once

#include <sys/types.h>

namespace mprofiler::tracer {

constexpr const char* kAlreadyRecorded = "another mprofiler is recording it; stop that one first";

enum class Reach { shim, ptrace };

// Throws Error, which completes "cannot attach to PROCESS: ".
Reach examine(pid_t pid);

}  // namespace mprofiler::tracer
