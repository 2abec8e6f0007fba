#include "analyzer/replay/live_replay.h"

namespace mprofiler::analyzer {

LiveReplay::LiveReplay(Analysis& analysis, Observer& observer) : analysis_(&analysis), replay_(analysis.trace()) {
  replay_.add(observer);
}

void LiveReplay::read_on() {
  analysis_->read_on();
  replay_.follow_trace([this](ProcessId child) { return state_at_fork(child); });
  if (has_caught_up()) return;

  const std::vector<logformat::Process>& processes = analysis_->trace().processes();
  for (; known_processes_ < processes.size(); ++known_processes_) {
    const logformat::Process& record = processes[known_processes_];
    if (record.origin == logformat::Process::Origin::fork) parents_.insert(record.parent);
  }
  std::erase_if(parents_, [this](ProcessId id) { return process(id) == nullptr; });
  earlier_.clear();
  for (const ProcessId id : parents_) earlier_.emplace(id, *process(id));
  earlier_position_ = position();
}

ReplayedProcess LiveReplay::state_at_fork(ProcessId child) const {
  const Trace& trace = analysis_->trace();
  const logformat::Process& record = trace.process(child);
  const auto kept = earlier_.find(record.parent);
  const bool is_near = kept != earlier_.end() && kept->second.own_events() <= record.fork_position;
  Replay again = is_near ? Replay(kept->second, earlier_position_) : Replay(trace, record.parent);
  // Each step has at most as many events as the parent still lacks.
  for (uint64_t missing = 1; missing != 0 && again.position() < position();) {
    const ReplayedProcess* parent = again.process(record.parent);
    missing = parent == nullptr ? 1 : minus_or_zero(record.fork_position, parent->own_events());
    again.run_to(again.position() + std::min(missing, position() - again.position()));
  }
  const ReplayedProcess* parent = again.process(record.parent);
  return parent != nullptr ? parent->fork(child) : ReplayedProcess(trace, child);
}

}  // namespace mprofiler::analyzer
