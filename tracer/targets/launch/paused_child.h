#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tracer/os/inherited_state.h"

namespace mprofiler::tracer {

// A forked child that waits to run its command, so that counters can be opened on it first. If it is never released,
// it exits without running anything.
class PausedChild {
 public:
  // Throws Error.
  PausedChild(const std::string& program, const std::vector<std::string>& command,
              const std::vector<std::string>& environment, const InheritedState& inherited);

  pid_t pid() const { return pid_; }

  // Returns once the exec has happened. Throws LaunchError if it failed.
  void release(const std::function<void()>& while_waiting);

 private:
  std::string name_, program_;
  pid_t pid_ = 0;
  Descriptor channel_;
};

}  // namespace mprofiler::tracer
