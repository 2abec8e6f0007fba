// Finds the stacks of a process's threads, also of those that have ended. It does not stop the process.
#pragma once

#include "logformat/support/file.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_memory.h"

namespace mprofiler::tracer {

// An address in the top page of each stack but the first thread's, ascending.
struct ThreadStacks {
  std::vector<uint64_t> running, ended;
};

ThreadStacks find_thread_stacks(pid_t pid, const std::vector<SmapsEntry>& mappings, const Descriptor& pagemap,
                                const ProcessMemory& memory);

}  // namespace mprofiler::tracer
