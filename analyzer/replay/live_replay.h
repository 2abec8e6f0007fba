// A replay of all processes that goes on as the trace grows. Each event is applied once.
//
// A whole trace lets a replay look ahead to the next residency sample, and this one cannot always. So its estimates
// between two samples may differ from those of a later analysis. Its blocks, and its pages at a sample, do not.
#pragma once

#include <set>

#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

class LiveReplay {
 public:
  // Both must outlive it. The observer gets no on_finish.
  LiveReplay(Analysis& analysis, Observer& observer);

  // Applies up to `most` of the events that have been read. Throws FormatError.
  void advance(uint64_t most) { replay_.run_to(replay_.position() + most); }
  bool has_caught_up() const { return replay_.position() == analysis_->trace().event_count(); }
  // Reads what was written since. It must have caught up. Throws Error.
  void read_on();

  uint64_t position() const { return replay_.position(); }
  // Null unless it is running.
  const ReplayedProcess* process(ProcessId id) const { return replay_.process(id); }

 private:
  ReplayedProcess state_at_fork(ProcessId child) const;

  Analysis* analysis_;
  Replay replay_;
  // A child can appear in the trace after its parent has gone on. So the processes that have had children are kept as
  // they were before the latest events.
  std::set<ProcessId> parents_;
  std::map<ProcessId, ReplayedProcess> earlier_;
  uint64_t earlier_position_ = 0;
  size_t known_processes_ = 0;
};

}  // namespace mprofiler::analyzer
