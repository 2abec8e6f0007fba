// Where the C library's thread-local variables may lie.
#pragma once

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer::glibc {

// What is known of them before any thread is.
struct ThreadLocals {
  std::vector<int64_t> offsets;
  AddressSpan library;  // if the offsets must be learnt from a thread
};

// `module` has the C library, and has written to `data`.
ThreadLocals find_thread_locals(const Memory& memory, const MappedModule& module, const std::vector<AddressSpan>& data);

// From a thread's register, the likeliest first.
std::vector<int64_t> thread_local_offsets(const InspectedProcess& process, const Memory& memory,
                                          const ThreadLocals& known);

}  // namespace mprofiler::tracer::glibc
