#pragma once

#include "tracer/targets/core/core_file.h"

namespace mprofiler::tracer {

// What /proc/PID/cmdline and /proc/PID/environ would have said.
struct StartStrings {
  std::vector<std::string> command, environment;
};

// From the top of the main stack. Without that, the command is the short one of the notes.
StartStrings read_start_strings(const CoreFile& core);

}  // namespace mprofiler::tracer
