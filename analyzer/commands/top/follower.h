// Follows a trace as it grows, and makes pictures of it. A step costs what its new events and the shown heap cost,
// however long the trace is.
#pragma once

#include "analyzer/analysis/snapshot.h"
#include "analyzer/commands/top/picture.h"
#include "analyzer/commands/top/process_watch.h"
#include "analyzer/replay/live_replay.h"
#include "analyzer/replay/service_memory.h"

namespace mprofiler::analyzer::top {

class Follower {
 public:
  explicit Follower(Analysis& analysis);

  // Without a pid, or while no process has it, the largest is shown.
  void choose_process(std::optional<uint32_t> pid);

  // Replays some more, for a few milliseconds, and returns the share of the events that is done. Throws Error.
  double work();
  // Once all are done: reads what was written since, and returns whether anything has changed. Throws Error.
  bool read_on();
  Picture picture();

 private:
  void start_replay();
  void note_service_samples(uint32_t since);
  void extend_trend(uint64_t time);
  std::optional<ProcessId> process_to_show() const;
  const ReplayedProcess& state_of(ProcessId id) const;
  ProcessRow row_of(ProcessId id) const;
  const Snapshot* snapshot_of(ProcessId id);
  std::vector<SiteRow> sites_of(ProcessId id, const Snapshot* snapshot) const;

  Analysis& analysis_;
  RecordingState state_;
  std::optional<ProcessWatch> watch_;
  std::optional<LiveReplay> replay_;
  std::optional<uint32_t> chosen_pid_;
  std::optional<ProcessId> shown_;
  std::optional<Snapshot> snapshot_;  // the last one, which may still hold
  std::optional<ServiceMemory> memory_;
  std::deque<uint64_t> trend_;  // the total at the end of each second
  uint64_t trend_second_ = 0;   // of the last
};

}  // namespace mprofiler::analyzer::top
