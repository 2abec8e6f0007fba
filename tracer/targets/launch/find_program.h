#pragma once

#include <string>

#include "logformat/support/error.h"
#include "tracer/targets/program_file.h"

namespace mprofiler::tracer {

// Exit statuses, as env(1) has them.
constexpr int kTracerFailed = 125, kCannotRun = 126, kNotFound = 127;

class LaunchError : public Error {
 public:
  // `error_number` is what exec gave, or would give. `program` is the command's file, if it was found.
  LaunchError(const std::string& command, int error_number, const std::string& program = "");

  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

// The file that a shell would run for `command`. Throws LaunchError.
std::string find_program(const std::string& command);

}  // namespace mprofiler::tracer
