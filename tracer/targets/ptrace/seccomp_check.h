// A seccomp filter can kill a process for a system call that it would never make itself, but that we would.
#pragma once

#include "logformat/ring/seccomp_filter.h"
#include "tracer/os/process_memory.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

enum class SystemCallsOf { shim, trampolines };

// Throws Error unless the stopped thread can be expected to survive those calls.
void check_seccomp(const Tracee& tracee, SystemCallsOf user);

// What the filters forbid that a process has installed while it was traced.
struct Confinement {
  ring::CallSet forbidden_to_shim = 0;
  bool forbids_reports = false;           // of the trampolines
  const char* fatal_stub_call = nullptr;  // one that setting up trampolines takes

  // For a thread that is about to make the request.
  void add(const ProcessMemory& memory, const ring::SeccompRequest& request);
};

}  // namespace mprofiler::tracer
