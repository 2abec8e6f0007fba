// Brings the shim into a static program. This is the tracer's side of logformat/ring/static_program.h.
#pragma once

#include <string>

#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

// For a thread that has just returned from its exec. Throws Error if the program does not fit; its code is then as it
// was. The program can run on after each step, so the tracer may die at any point.
void load_shim_into_static_program(Tracee tracee, const std::string& shim_path);

}  // namespace mprofiler::tracer
