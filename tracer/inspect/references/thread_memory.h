// Which parts of the threads' stacks are in use.
//
//   [ dead frames ........ | live frames | thread-local storage | descriptor ]
//                          ▲ stack pointer                      ▲ thread pointer
//
// The first thread has the last two elsewhere.
#pragma once

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer {

// glibc's has had about this size for many releases.
constexpr uint64_t kThreadDescriptorBytes = 2368;

struct ScannedThread {
  InspectedThread thread;
  AddressSpan live_stack;   // empty if the thread is on a stack of the program's own making
  std::string stack_bytes;  // the start of that, for unwinding
};

struct ThreadMemory {
  std::vector<ScannedThread> threads;
  // Dead frames, and the stacks that the C library keeps of threads that have ended.
  std::vector<AddressSpan> dead;
};

ThreadMemory find_thread_memory(const InspectedProcess& process);

}  // namespace mprofiler::tracer
