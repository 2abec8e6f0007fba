// The records of some perf events, for every present and future thread and descendant of some processes, in the order
// of time. For one thread.
//
//   PerfStream stream({process_changes_event(), with_stacks(my_event, 16384)}, targets, before_exec);
//   while (stream.wait(stop, 100)) stream.drain([&](size_t event, const PerfRecord& record) { ... });
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "tracer/sources/perf/perf_event.h"
#include "tracer/sources/perf/perf_record.h"
#include "tracer/sources/perf/perf_ring.h"

namespace mprofiler::tracer {

struct StreamEvent {
  // The stream adds inheritance, the clock and kBasicSampleFields, and exclude_kernel where it must.
  perf_event_attr attributes;
  size_t ring_bytes;  // for each CPU; a power of two. Less is taken if that much may not be locked
};

// Forks, execs, exits and code mappings. They have rings of their own, so a flood of samples cannot push them out.
StreamEvent process_changes_event();
// Samples of `attributes` with the kernel's stack, the user's registers and up to `stack_bytes` of the user's stack.
StreamEvent with_stacks(perf_event_attr attributes, uint32_t stack_bytes);

class PerfStream {
 public:
  // With `before_exec`, the events begin at the target's exec. Throws Error, with the reason alone.
  PerfStream(std::vector<StreamEvent> events, const std::vector<pid_t>& targets, bool before_exec);

  // Those that were running their program when the events began, so that no record announces their mappings.
  const std::vector<pid_t>& running_processes() const { return running_; }
  // How many descendants this user may not observe.
  size_t refused_processes() const { return refused_; }
  bool sees_kernel(size_t event) const { return !events_[event].attributes.exclude_kernel; }

  // Until a ring fills up or the time is over. False once `stop` is requested.
  bool wait(const std::stop_token& stop, int timeout_milliseconds);

  // Visits the records up to now. `event` is an index into the constructor's list.
  void drain(const std::function<void(size_t event, const PerfRecord&)>& visit);
  // Once the events are ended, their records can still be drained.
  void set_enabled(bool enabled);
  // Records that found no room. Before Linux 6.0, only those that a LOST record has announced.
  uint64_t lost(size_t event) const;

 private:
  // One event on one CPU. All threads write to the ring of the first.
  struct Channel {
    size_t event = 0;
    int cpu = 0;
    std::vector<Descriptor> threads;
    std::optional<PerfRing> ring;
    uint64_t announced_lost = 0;
  };

  int open_thread(pid_t tid);
  bool map_rings(unsigned halvings);
  void connect_rings();

  std::vector<StreamEvent> events_;
  std::vector<Channel> channels_;
  std::vector<pid_t> running_;
  size_t refused_ = 0;
  Descriptor poll_, wake_;
};

}  // namespace mprofiler::tracer
