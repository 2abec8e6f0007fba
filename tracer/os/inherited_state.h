// The tracer changes some of what a process inherits. A launched target gets it back as it was.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <vector>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

class InheritedState {
 public:
  // Blocks signals for the whole process, so it must be made before any thread.
  InheritedState();

  // A signalfd for the blocked signals.
  const Descriptor& signals() const { return signals_; }
  // Lets `signal` stop this process, as it would have. Returns when it is continued.
  static void stop_with(int signal);

  // Once the target has its copies. Otherwise whoever is at the other end would not notice when the target closes one.
  void close_pipes_and_sockets() const;

  // For a forked child; async-signal-safe.
  void restore() const;

 private:
  sigset_t mask_{};
  struct sigaction on_child_ {};
  rlimit open_files_{};
  std::vector<int> pipes_and_sockets_;  // without standard error
  Descriptor signals_;
};

}  // namespace mprofiler::tracer
