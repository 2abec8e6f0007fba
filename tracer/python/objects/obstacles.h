#pragma once

#include <string>

#include "logformat/python/release.h"

namespace mprofiler::tracer {

// A notice on the interpreter in the program `executable`.
inline std::string describe(python::Obstacle obstacle, const std::string& executable) {
  using python::Obstacle;
  if (obstacle == Obstacle::hooks_removed) {
    return executable +
           " has reset its allocator, as a second Py_Initialize does, so later objects show only as mappings";
  }
  if (obstacle == Obstacle::other_allocator) {
    return executable +
           " does not use plain pymalloc, as under PYTHONMALLOC or -X dev, so Python's objects show only as malloc's "
           "blocks or as mappings";
  }
  const char* which = obstacle == Obstacle::free_threaded ? "a free-threaded build"
                      : obstacle == Obstacle::debug_build ? "a debug build"
                      : obstacle == Obstacle::prerelease  ? "an alpha or beta release"
                      : obstacle == Obstacle::too_old     ? "older than 3.9"
                                                          : "of an unknown version";
  return "the Python in " + executable + " is " + which +
         ", so it is recorded as native code; Python's lines and objects need a usual build of CPython 3.9 to 3.15";
}

}  // namespace mprofiler::tracer
