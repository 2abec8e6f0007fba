// Gives a program that has just been exec'd under ptrace to the shim, which records it far faster.
#pragma once

#include <string>

#include "logformat/ring/shim_calls.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

// Adds the shim's variables to the environment of a thread that has yet to run its first instruction. The shim
// takes them out again. False if the stack cannot be read or written.
bool add_shim_to_environment(Tracee tracee, const std::string& shim_path, const std::string& rendezvous,
                             ring::CallSet forbidden);

}  // namespace mprofiler::tracer
