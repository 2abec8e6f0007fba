// One streaming pass over the events, which keeps the state of every running process and shows each event to observers.
// Memory follows the heaps, never the number of events. Commands usually reach it through Analysis.
#pragma once

#include <memory>
#include <optional>

#include "analyzer/replay/event_stream.h"
#include "analyzer/replay/replayed_process.h"

namespace mprofiler::analyzer {

// One event and its effect. Valid only during the call that it is passed to.
struct Step {
  uint64_t index;  // counted from 0 over all events
  const Event& event;
  const ReplayedProcess& process;  // with the event applied
  // What the event ended, as it was when live: heap blocks for allocate and release, pool blocks for pool events,
  // parts of mappings for map and unmap. Empty for the release of an unknown block.
  std::span<const Block> released;
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_event(const Step& step) = 0;
  // If all observers take runs, most plain calls come to on_run in place of on_event: as many at once as all can take
  // of that process just then.
  virtual bool takes_runs() const { return false; }
  virtual uint64_t longest_run(const ReplayedProcess& /*replayed*/) const { return CallRun::kLongest; }
  virtual void on_run(const CallRun& /*run*/) {}
  // Once for each process, after its process_end event, or at the end of a trace that has none. Its state is dropped
  // afterwards, and any later events of that process are skipped. `position` is the number of events so far.
  virtual void on_process_end(const ReplayedProcess& /*replayed*/, uint64_t /*position*/, uint64_t /*time*/) {}
  // After the last event of the trace and the last on_process_end.
  virtual void on_finish() {}
};

class Replay {
 public:
  // With `only`, observers see just that process, and only it and its ancestors are replayed.
  explicit Replay(const Trace& trace, std::optional<ProcessId> only = std::nullopt);
  // Goes on with one process from its state after `position` events.
  Replay(const ReplayedProcess& replayed, uint64_t position);

  // The observer must outlive the calls to run.
  void add(Observer& observer) { observers_.push_back(&observer); }
  // This one is shown only one event in `period`, and nothing else.
  void add_occasional(Observer& observer, uint64_t period);
  void show_progress(bool wanted) { show_progress_ = wanted; }

  // Until `position` events are applied, or all there are. Throws FormatError.
  void run_to(uint64_t position);
  // To the end, where it calls on_process_end and on_finish.
  void run();

  // After Trace::read_on, for a replay of all processes that had run to the end of the events. `inherit` gives the
  // state of a new child whose parent is already past the fork.
  void follow_trace(FunctionRef<ReplayedProcess(ProcessId)> inherit);

  uint64_t position() const { return position_; }
  // Null before the process's first event. A process is kept after its end only if it is the `only` one.
  const ReplayedProcess* process(ProcessId id) const { return slots_[index_of(id)].state.get(); }

 private:
  struct Slot {
    std::unique_ptr<ReplayedProcess> state;
    std::vector<ProcessId> children;  // that are yet to be forked, the next one last
    uint64_t next_fork = UINT64_MAX;  // its fork_position
    bool replayed = true, observed = true, ended = false;
  };

  size_t apply_run(std::span<const Event> events);
  void apply(const Event& event);
  void show(const Event& event, Slot& slot);
  void sort_children();
  void begin(ProcessId process);
  void fork_children(ProcessId parent, bool all);
  void end(ProcessId process, uint64_t position);

  const Trace* trace_;
  std::optional<ProcessId> only_;
  std::vector<Slot> slots_;
  std::vector<Observer*> observers_;
  Observer* occasional_ = nullptr;
  uint64_t occasional_period_ = 0, events_until_occasional_ = UINT64_MAX;
  SampleStore samples_;
  std::unique_ptr<EventStream> stream_;
  std::span<const Event> pending_;
  std::vector<Block> released_;
  std::vector<CallEffect> effects_{CallRun::kLongest};
  uint64_t position_ = 0;
  uint64_t time_ = 0;
  ProcessId current_{};  // of the last event
  bool show_progress_ = false;
};

}  // namespace mprofiler::analyzer
