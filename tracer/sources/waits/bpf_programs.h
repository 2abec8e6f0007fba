// The BPF programs, loaded and attached. They are detached when this goes away, also if the tracer is killed.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "tracer/sources/waits/bpf/events.h"

namespace mprofiler::tracer {

class BpfPrograms {
 public:
  using Handler = std::function<void(const wait_event&)>;

  // Throws Error, with the reason, where they cannot run or were not built.
  static std::unique_ptr<BpfPrograms> load(bool discovers, bool copies_stacks);
  virtual ~BpfPrograms() = default;

  virtual void record(pid_t pid, wait_scope scope) = 0;
  virtual void forget(pid_t pid) = 0;
  // Each event is the head of the structure that its type names. Returns once it has caught up with the time of the
  // call.
  virtual void drain(const Handler& handle) = 0;
  virtual uint64_t lost_events() const = 0;
};

}  // namespace mprofiler::tracer
