#pragma once

#include <string>

#include "logformat/ring/preload_obstacle.h"
#include "logformat/support/error.h"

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

// The file that the kernel loads for `path`: the interpreter, if it is a script.
std::string loaded_file(const std::string& path);

ring::Obstacle preload_obstacle(const std::string& path);

}  // namespace mprofiler::tracer
