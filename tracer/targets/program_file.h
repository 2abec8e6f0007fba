// What the file of a program says about how it can be recorded.
#pragma once

#include <string>

#include "logformat/ring/preload_obstacle.h"
#include "logformat/support/file.h"

namespace mprofiler::tracer {

// The file that the kernel loads for `path`: the interpreter, if it is a script.
std::string loaded_file(const std::string& path);

ring::Obstacle preload_obstacle(const std::string& path);

// Whether the shim cannot be preloaded into the program in `file`. Throws Error, which completes
// "cannot record PROGRAM: ", if ptrace is of no help either.
bool needs_ptrace(const Descriptor& file, ring::Obstacle obstacle);

}  // namespace mprofiler::tracer
