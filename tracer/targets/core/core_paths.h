#pragma once

#include <string>

namespace mprofiler::tracer {

struct CorePaths {
  std::string core;
  std::string executable;  // empty if it is where the core says
  std::string sysroot;     // stands for / in the core's paths; may be empty
};

}  // namespace mprofiler::tracer
