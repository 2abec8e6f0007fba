// A way to observe waits: the BPF programs, or /proc. All of it runs on the one thread of the waits source. Times are
// those of the recording.
#pragma once

#include "tracer/sources/waits/resources.h"

namespace mprofiler::tracer {

// What both watchers write to.
struct WaitContext {
  WaitContext(Recording& recording, size_t discovery_limit)
      : wait_log(recording), discovery(wait_log, processes, discovery_limit) {}

  uint64_t now() { return wait_log.recording().now(); }
  uint64_t time_of(uint64_t monotonic_time) { return wait_log.recording().time_of(monotonic_time); }

  WaitLog wait_log;
  WatchedProcesses processes{wait_log};
  Discovery discovery;
  Resources resources{wait_log, processes, discovery};
};

class Watcher {
 public:
  virtual ~Watcher() = default;

  // Begins to watch these. It finds their later threads, and the children of those in the target's tree, by itself.
  virtual void watch(const std::vector<WatchedProcessPtr>& processes) = 0;
  // Takes in what has happened. Returns how long to pause until the next call.
  virtual uint64_t poll() = 0;
  // Logs all time so far, with the waits that are still in progress, and returns the time that it reached.
  virtual uint64_t settle(bool is_last) = 0;
};

// Throws Error, with the reason, where BPF cannot be used.
std::unique_ptr<Watcher> make_bpf_watcher(WaitContext& context, bool discovers);
std::unique_ptr<Watcher> make_proc_watcher(WaitContext& context, bool uses_perf);

}  // namespace mprofiler::tracer
