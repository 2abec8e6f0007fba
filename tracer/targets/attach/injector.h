// Starts the shim in running processes. One thread is borrowed for a few milliseconds, while the others run on, and
// ptrace is let go of afterwards. On failure the process runs on too.
#pragma once

#include <set>

#include "tracer/targets/attach/safe_point.h"
#include "tracer/targets/target.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

struct AttachOptions {
  uint64_t time_limit = 5'000'000'000;  // for finding a safe point, and again for the calls
  bool checks_seccomp = true;
};

class Injector {
 public:
  // Once `is_cancelled` is set, it gives up as soon as it can.
  Injector(TargetHost& host, AttachOptions options, const bool& is_cancelled)
      : host_(host), options_(options), is_cancelled_(is_cancelled) {}

  // Throws Error, which completes "cannot attach to PROCESS: ".
  void inject(pid_t pid);

 private:
  Idle idle_until_stuck(pid_t tid);
  // Null if the shim runs, and otherwise where the thread was.
  const char* try_thread(pid_t pid, pid_t tid, const SafePoints& earlier);
  void start_shim(pid_t pid, Tracee tracee, const SafePoints& process);

  TargetHost& host_;
  AttachOptions options_;
  const bool& is_cancelled_;
  std::set<std::string> networks_;  // the other network namespaces that we listen in
};

}  // namespace mprofiler::tracer
