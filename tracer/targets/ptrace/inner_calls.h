// A shared C library calls its own malloc and mmap directly, so those calls never reach the shim. In a static program
// they would. This finds the ones that are no calls of the program's.
#pragma once

#include <set>

#include "tracer/inspect/module_contents.h"

namespace mprofiler::tracer {

// A call or jump with a 32-bit distance. Addresses are the file's.
struct InnerCall {
  uint64_t next = 0;  // the address behind the instruction, which ends with the distance
  uint64_t target = 0;
};

// The calls that glibc's allocator makes of `replaced` functions, and those that map and unmap the stacks of threads.
// `bias` says where the program lies in `memory`.
std::vector<InnerCall> find_inner_calls(const ModuleContents& contents, const Memory& memory, uint64_t bias,
                                        const std::set<uint64_t>& replaced, bool has_glibc_malloc);

}  // namespace mprofiler::tracer
