// Gets the shim into a process, wherever its files are.
#pragma once

#include "tracer/targets/ptrace/borrowed_thread.h"

namespace mprofiler::tracer {

// Returns the address of the shim's ring::kAttachFunction. A shim that is already there is used again. Throws Error.
uint64_t load_shim(BorrowedThread& thread, pid_t tid, const ProcessMemory& memory, const MappedModule& libc);

}  // namespace mprofiler::tracer
