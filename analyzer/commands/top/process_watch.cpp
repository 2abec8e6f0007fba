#include "analyzer/commands/top/process_watch.h"

namespace mprofiler::analyzer::top {
namespace {

void add_changes(StackChanges& sums, const StackChanges& more, int sign = 1) {
  for (const auto& [stack, bytes] : more) sums[stack] += sign * bytes;
}

}  // namespace

StackChanges& ProcessWatch::changes_at(WatchedProcess& process, uint64_t time) const {
  auto& seconds = process.by_second;
  if (!seconds.empty() && seconds.back().first == time / kSecond) return seconds.back().second;
  for (; !seconds.empty() && seconds.front().first + kRecentSeconds < time / kSecond; seconds.pop_front()) {
    if (!mark_.empty()) add_changes(process.since_mark, seconds.front().second);
  }
  return seconds.emplace_back(time / kSecond, StackChanges()).second;
}

// The seconds that are kept will be added later, so what they have so far is taken off now.
void ProcessWatch::start_mark(const std::string& name) {
  mark_ = name;
  for (auto& [id, process] : processes_) {
    process.since_mark = {};
    for (const auto& second : process.by_second) add_changes(process.since_mark, second.second, -1);
  }
}

void ProcessWatch::on_event(const Step& step) {
  const Trace& trace = step.process.trace();
  const Event& event = step.event;
  WatchedProcess& process = processes_[step.process.id()];
  process.last_event = {step.process.id(), step.index + 1, event.time};
  if (const EventKind kind = as_block_kind(event.kind); kind == EventKind::allocate || kind == EventKind::release) {
    StackChanges& changes = changes_at(process, event.time);
    const auto bytes = [&](uint64_t size) { return static_cast<int64_t>(trace.estimated_bytes(size)); };
    for (const Block& block : step.released) changes[block.stack] -= bytes(block.size());
    if (kind == EventKind::allocate) changes[event.stack] += bytes(event.size);
  } else if (kind == EventKind::residency) {
    process.rss_anon = trace.samples()[event.size].rss_anon;
    process.peak_rss_anon = std::max(process.peak_rss_anon, process.rss_anon);
    if (step.process.has_layout() || step.process.reading() == nullptr) return;
    process.at_reading.emplace(step.process);
    process.reading = process.last_event;
  } else if (kind == EventKind::mark && trace.marks()[event.size].name.starts_with(kMarkPrefix)) {
    start_mark(trace.marks()[event.size].name);
  }
}

void ProcessWatch::on_run(const CallRun& run) {
  WatchedProcess& process = processes_[run.process.id()];
  process.last_event = {run.process.id(), run.index + run.events.size(), run.events.back().time};
  for (size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    StackChanges& changes = changes_at(process, event.time);
    if (event.kind == EventKind::allocate) {
      changes[event.stack] += static_cast<int64_t>(event.size);
    } else {
      changes[run.effects[at].released.stack] -= static_cast<int64_t>(run.effects[at].released.size());
    }
  }
}

void ProcessWatch::on_process_end(const ReplayedProcess& replayed, uint64_t /*position*/, uint64_t /*time*/) {
  const ProcessId id = replayed.id();
  WatchedProcess& process = processes_[id];
  process.at_end.emplace(replayed);
  const std::array<std::optional<ProcessId>, 3> ended{id, largest_ended_, shown_ended_};
  if (!largest_ended_ || process.peak_rss_anon >= processes_.at(*largest_ended_).peak_rss_anon) largest_ended_ = id;
  if (replayed.trace().process(id).pid == shown_pid_) shown_ended_ = id;
  for (const std::optional<ProcessId>& one : ended) {
    if (one && one != largest_ended_ && one != shown_ended_) processes_.erase(*one);
  }
}

StackChanges ProcessWatch::recent_growth(ProcessId id, uint64_t now) const {
  StackChanges sums;
  for (const auto& [second, changes] : processes_.at(id).by_second) {
    if (second + kRecentSeconds >= now / kSecond) add_changes(sums, changes);
  }
  return sums;
}

StackChanges ProcessWatch::growth_since_mark(ProcessId id) const {
  if (mark_.empty()) return {};
  StackChanges sums = processes_.at(id).since_mark;
  for (const auto& second : processes_.at(id).by_second) add_changes(sums, second.second);
  return sums;
}

}  // namespace mprofiler::analyzer::top
