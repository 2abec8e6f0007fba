#include "analyzer/replay/replay.h"

#include "analyzer/replay/progress.h"

namespace mprofiler::analyzer {
namespace {

// How many events ahead memory is asked for.
constexpr size_t kLead = 6;

bool is_forked(const logformat::Process& process) { return process.origin == logformat::Process::Origin::fork; }

}  // namespace

Replay::Replay(const Trace& trace, std::optional<ProcessId> only)
    : trace_(&trace), only_(only), slots_(trace.processes().size()), samples_(trace) {
  trace.use_its_page_size();
  if (only) {
    for (Slot& slot : slots_) slot.replayed = slot.observed = false;
    slots_[index_of(*only)].observed = true;
    for (ProcessId id = *only;; id = trace.process(id).parent) {
      slots_[index_of(id)].replayed = true;
      if (!is_forked(trace.process(id))) break;
    }
  }
  for (uint32_t id = 0; id < slots_.size(); ++id) {
    const logformat::Process& process = trace.processes()[id];
    if (is_forked(process) && slots_[id].replayed) slots_[index_of(process.parent)].children.push_back(ProcessId{id});
  }
  sort_children();
}

void Replay::sort_children() {
  for (Slot& slot : slots_) {
    std::ranges::sort(slot.children, std::greater(), [&](ProcessId id) { return trace_->process(id).fork_position; });
  }
}

void Replay::follow_trace(FunctionRef<ReplayedProcess(ProcessId)> inherit) {
  for (uint32_t id = slots_.size(); id < trace_->processes().size(); ++id) {
    slots_.emplace_back();
    const logformat::Process& record = trace_->processes()[id];
    if (!is_forked(record)) continue;
    Slot& parent = slots_[index_of(record.parent)];
    if (parent.ended || (parent.state && parent.state->own_events() > record.fork_position)) {
      slots_.back().state = std::make_unique<ReplayedProcess>(inherit(ProcessId{id}));
    } else {
      parent.children.push_back(ProcessId{id});
    }
  }
  sort_children();
  for (uint32_t id = 0; id < slots_.size(); ++id) {
    if (!slots_[id].state) continue;
    slots_[id].state->follow_trace(samples_);
    fork_children(ProcessId{id}, false);
  }
}

Replay::Replay(const ReplayedProcess& replayed, uint64_t position) : Replay(replayed.trace(), replayed.id()) {
  for (Slot& slot : slots_) slot.replayed = slot.observed;
  slots_[index_of(replayed.id())].state = std::make_unique<ReplayedProcess>(replayed);
  position_ = position;
}

void Replay::add_occasional(Observer& observer, uint64_t period) {
  occasional_ = &observer;
  events_until_occasional_ = occasional_period_ = period;
}

[[gnu::always_inline]] inline void Replay::apply(const Event& event) {
  const ProcessId process = current_ = trace_->process_of(event.thread);
  Slot& slot = slots_[index_of(process)];
  time_ = event.time;
  if (!slot.replayed || slot.ended) return;
  if (!slot.state) begin(process);

  released_.clear();
  slot.state->apply(event, position_, samples_, released_);
  show(event, slot);
}

[[gnu::always_inline]] inline void Replay::show(const Event& event, Slot& slot) {
  if (slot.observed) {
    const Step step{position_, event, *slot.state, released_};
    for (Observer* observer : observers_) observer->on_event(step);
    if (--events_until_occasional_ == 0) [[unlikely]] {
      events_until_occasional_ = occasional_period_;
      occasional_->on_event(step);
    }
  }
  if (slot.state->own_events() >= slot.next_fork) fork_children(current_, false);
  if (event.kind == EventKind::process_end) end(current_, position_ + 1);
}

// Returns how many of the events it has applied: none unless the first is a plain call that the observers can take.
size_t Replay::apply_run(std::span<const Event> events) {
  const ProcessId process = trace_->process_of(events.front().thread);
  Slot& slot = slots_[index_of(process)];
  if (!slot.replayed || slot.ended || !slot.state || !slot.state->has_layout()) return 0;
  // The event that a fork follows, and the one for the occasional observer, are left to apply().
  uint64_t most = std::min({events.size(), effects_.size(), minus_or_zero(slot.next_fork, slot.state->own_events() + 1),
                            events_until_occasional_ - 1});
  for (size_t at = 0; slot.observed && at < observers_.size(); ++at)
    most = std::min(most, observers_[at]->longest_run(*slot.state));
  if (most == 0) return 0;

  current_ = process;
  released_.clear();
  size_t count = slot.state->apply_calls(events, position_, {effects_.data(), most}, released_);
  if (count != 0 && slot.observed) {
    const CallRun run{position_, events.first(count), {effects_.data(), count}, *slot.state};
    for (Observer* observer : observers_) observer->on_run(run);
    events_until_occasional_ -= count;
  }
  position_ += count;
  if (!released_.empty()) {
    show(events[count++], slot);
    ++position_;
  }
  if (count != 0) time_ = events[count - 1].time;
  return count;
}

void Replay::run_to(uint64_t position) {
  position = std::min(position, trace_->event_count());
  Progress progress(show_progress_);
  while (position_ < position) {
    if (pending_.empty()) {
      if (!stream_) stream_ = std::make_unique<EventStream>(trace_->log(), position_);
      pending_ = stream_->next();
      if (pending_.empty()) return;
      progress.show(position_, position);
    }
    const size_t count = std::min<uint64_t>(pending_.size(), position - position_);
    const bool makes_runs = std::ranges::all_of(observers_, &Observer::takes_runs);
    for (size_t at = 0; at < count; ++at) {
      if (makes_runs && (pending_[at].kind == EventKind::allocate || pending_[at].kind == EventKind::release)) {
        if (const size_t applied = apply_run(pending_.subspan(at, count - at))) {
          at += applied - 1;
          continue;
        }
      }
      // The events were written on another core.
      __builtin_prefetch(&pending_[std::min(at + 4 * kLead, count - 1)]);
      if (const ReplayedProcess* replayed = slots_[index_of(current_)].state.get();
          replayed != nullptr && at + 2 * kLead < count) {
        replayed->live().heap().prefetch(pending_[at + 2 * kLead].address, pending_[at + kLead].address);
      }
      apply(pending_[at]);
      ++position_;
    }
    pending_ = pending_.subspan(count);
  }
  // Its thread must be gone before the trace can grow.
  if (position_ == trace_->event_count()) stream_.reset();
}

void Replay::run() {
  run_to(UINT64_MAX);
  for (uint32_t id = 0; id < slots_.size(); ++id) {
    if (slots_[id].state && slots_[id].replayed && !slots_[id].ended) end(ProcessId{id}, position_);
  }
  for (Observer* observer : observers_) observer->on_finish();
}

// A child normally has its heap by now. If its parent has not yet reached the fork, it takes the heap as it is.
void Replay::begin(ProcessId first) {
  std::vector<ProcessId> missing{first};
  while (is_forked(trace_->process(missing.back())) && process(trace_->process(missing.back()).parent) == nullptr) {
    missing.push_back(trace_->process(missing.back()).parent);
  }
  for (; !missing.empty(); missing.pop_back()) {
    const ProcessId id = missing.back();
    if (process(id) != nullptr) continue;
    const logformat::Process& record = trace_->process(id);
    slots_[index_of(id)].state = std::make_unique<ReplayedProcess>(is_forked(record) ? process(record.parent)->fork(id)
                                                                                     : ReplayedProcess(*trace_, id));
    fork_children(id, false);
  }
}

void Replay::fork_children(ProcessId parent, bool all) {
  for (std::vector<ProcessId> parents{parent}; !parents.empty(); all = false) {
    Slot& slot = slots_[index_of(parents.back())];
    parents.pop_back();
    slot.next_fork = UINT64_MAX;
    for (; !slot.children.empty(); slot.children.pop_back()) {
      const ProcessId id = slot.children.back();
      if (const uint64_t due = trace_->process(id).fork_position; !all && due > slot.state->own_events()) {
        slot.next_fork = due;
        break;
      }
      Slot& child = slots_[index_of(id)];
      if (child.state || child.ended) continue;
      child.state = std::make_unique<ReplayedProcess>(slot.state->fork(id));
      parents.push_back(id);
    }
  }
}

void Replay::end(ProcessId process, uint64_t position) {
  Slot& slot = slots_[index_of(process)];
  fork_children(process, true);
  slot.ended = true;
  if (slot.observed) {
    for (Observer* observer : observers_) observer->on_process_end(*slot.state, position, time_);
  }
  if (process != only_) slot.state.reset();
}

}  // namespace mprofiler::analyzer
