// Finds out, without touching a process, whether and how its allocations can be recorded.
#pragma once

#include <sys/types.h>

#include <string>

#include "logformat/support/error.h"

namespace mprofiler::tracer {

constexpr const char* kAlreadyRecorded = "another mprofiler is recording it; stop that one first";

enum class Reach { shim, ptrace };

// Throws Error, which completes "cannot attach to PROCESS: ".
Reach examine(pid_t pid);

// Why ptrace or /proc refused with `error_number`, and what to do about it.
Error refusal(pid_t id, int error_number);

}  // namespace mprofiler::tracer
