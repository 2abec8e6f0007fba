// A launched program inherits the seccomp filters that mprofiler itself runs under, such as a service manager's.
#pragma once

#include <string>

#include "logformat/ring/shared_memory.h"

namespace mprofiler::tracer {

bool is_under_seccomp();

// The shim's calls that those filters refuse or kill for. They cannot be read, so each call is tried in a child.
ring::CallSet find_calls_forbidden_here();

// Whether mprofiler itself may make a system call, which must do nothing when all its arguments are -1.
bool may_call_here(long number);

// An entry for a new program's environment.
std::string handover_variable(ring::PreloadChange change, ring::CallSet forbidden);

}  // namespace mprofiler::tracer
