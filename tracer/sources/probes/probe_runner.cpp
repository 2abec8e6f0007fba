#include "tracer/sources/probes/probe_runner.h"

#include <fmt/core.h>

#include <condition_variable>

#include "logformat/support/text.h"
#include "logformat/support/units.h"
#include "tracer/recording/recording.h"
#include "tracer/sources/probes/series_log.h"

namespace mprofiler::tracer {

constexpr uint64_t kShortestStall = 1'000'000'000;

uint64_t next_tick(uint64_t now, uint64_t interval, uint64_t cpu_time) {
  constexpr uint64_t kIdlePerBusy = 9;
  return ((now + cpu_time * kIdlePerBusy) / interval + 1) * interval;
}

struct ProbeRunner::State {
  State(Recording& target, std::string probe_name, std::unique_ptr<Probe> own_probe, bool asked_for)
      : name(std::move(probe_name)),
        probe(std::move(own_probe)),
        is_asked_for(asked_for),
        interval(target.settings().interval),
        epoch(target.start().monotonic_time),
        recording(&target),
        series(target.log(), name, target.now()) {}

  uint64_t now() const { return monotonic_nanoseconds() - epoch; }
  void run();
  void sample(bool is_last);
  void store(uint64_t time, const ProbeSample& taken);
  void fail(const std::string& reason);
  void tell(const std::string& what) const;

  const std::string name;
  const std::unique_ptr<Probe> probe;
  const bool is_asked_for;
  const uint64_t interval, epoch;

  std::timed_mutex probe_mutex;  // held during calls of the probe; taken before `mutex`

  std::mutex mutex;  // guards the members below; never held during a call of the probe that can block
  std::condition_variable changed;
  Recording* recording;  // null once the runner has finished
  SeriesLog series;
  std::optional<uint64_t> busy_since;
  std::string failure;  // the first
  bool is_closed = false, is_due = false, is_ending = false, has_ended = false, has_stalled = false;
};

void ProbeRunner::State::tell(const std::string& what) const {
  if (recording != nullptr) recording->add_notice({printable(fmt::format("probe {} {}", name, what))});
}

void ProbeRunner::State::fail(const std::string& reason) {
  const std::lock_guard lock(mutex);
  if (!failure.empty()) return;
  failure = reason;
  if (is_asked_for) tell("failed: " + reason);
}

void ProbeRunner::State::store(uint64_t time, const ProbeSample& taken) {
  const std::lock_guard lock(mutex);
  if (recording != nullptr && !series.add(time, taken)) {
    tell(fmt::format("has more than {} columns; the rest are dropped", SeriesLog::kMostColumns));
  }
}

void ProbeRunner::State::sample(bool is_last) {
  const std::lock_guard lock(probe_mutex);
  const uint64_t time = now();
  ProbeSample taken{.is_last = is_last};
  try {
    probe->measure(taken);
    probe->post_process(taken);
  } catch (const ProbeEnded&) {
    throw;
  } catch (const Error& error) {
    return fail(error.what());
  }
  // Dated by its start, a tick that begins during a mark could show there what the process did only afterwards.
  store(probe->is_quick() ? now() : time, taken);
}

void ProbeRunner::State::run() {
  std::unique_lock lock(mutex);
  busy_since = now();
  lock.unlock();
  try {
    probe->prepare();
    for (uint64_t tick = 0;;) {
      lock.lock();
      busy_since.reset();
      const std::chrono::nanoseconds pause(tick - std::min(tick, now()));
      changed.wait_for(lock, pause, [this] { return is_due || is_ending; });
      const bool is_last = is_ending;
      is_due = false;
      busy_since = now();
      lock.unlock();

      const uint64_t cpu_before = thread_cpu_time();
      sample(is_last);
      if (is_last) break;
      tick = next_tick(now(), interval, thread_cpu_time() - cpu_before);
    }
  } catch (const std::exception& error) {
    fail(error.what());
  }
  {
    const std::scoped_lock both(probe_mutex, mutex);
    is_closed = true;
  }
  probe->clean_up();
  lock.lock();
  busy_since.reset();
  has_ended = true;
  changed.notify_all();
}

ProbeRunner::ProbeRunner(Recording& recording, std::string name, std::unique_ptr<Probe> probe, bool is_asked_for)
    : state_(std::make_shared<State>(recording, std::move(name), std::move(probe), is_asked_for)),
      thread_([state = state_] { state->run(); }) {}

ProbeRunner::~ProbeRunner() {
  if (!thread_.joinable()) return;
  request_end();
  finish();
}

bool ProbeRunner::sample_at_once(pid_t pid) {
  if (!state_->probe->is_quick()) return false;
  // A tick that is under way may have read the process before it came to the mark, so it cannot stand in for this.
  const std::chrono::nanoseconds patience(was_stuck_ ? 0 : kShortestStall);
  const std::unique_lock probe_lock(state_->probe_mutex, patience);
  was_stuck_ = !probe_lock;
  if (was_stuck_) return false;
  if (const std::lock_guard lock(state_->mutex); state_->is_closed) return false;
  const uint64_t time = state_->now();
  ProbeSample taken;
  state_->probe->measure_at_once(pid, taken);
  state_->probe->post_process(taken);
  state_->store(time, taken);
  return true;
}

void ProbeRunner::request_sample() {
  const std::lock_guard lock(state_->mutex);
  state_->is_due = true;
  state_->changed.notify_all();
}

void ProbeRunner::report_stall() {
  const std::lock_guard lock(state_->mutex);
  const uint64_t limit = std::max(kShortestStall, state_->interval);
  const std::optional<uint64_t> since = state_->busy_since;
  if (!since || state_->now() - *since < limit || std::exchange(state_->has_stalled, true)) return;
  state_->tell(
      fmt::format("has not answered for {}; its readings are skipped until it answers", format_duration(limit)));
}

void ProbeRunner::request_end() {
  end_requested_ = std::chrono::steady_clock::now();
  const std::lock_guard lock(state_->mutex);
  state_->is_ending = true;
  state_->changed.notify_all();
}

void ProbeRunner::finish() {
  using std::chrono::milliseconds;
  State& state = *state_;
  // The last sample of the counters is their total, and worth waiting for on a machine that is overloaded.
  const milliseconds patience(state.probe->runs_foreign_code() ? 1000 : 3000), after_cancel(500);
  std::unique_lock lock(state.mutex);
  const auto has_ended = [&] { return state.has_ended; };
  if (!state.changed.wait_until(lock, end_requested_ + patience, has_ended)) {
    if (!state.has_stalled) state.tell("was still busy at the end, and was stopped");
    if (state.failure.empty()) state.failure = "it never answered";
    if (state.probe->cancel()) state.changed.wait_for(lock, after_cancel, has_ended);
  }
  if (state.series.empty() && !state.failure.empty()) {
    state.series.add(0, {.readings = {{.column = {state.name}, .remark = state.failure}}});
  }
  state.series.finish();
  state.recording = nullptr;
  const bool can_join = state.has_ended;
  lock.unlock();
  can_join ? thread_.join() : thread_.detach();
}

}  // namespace mprofiler::tracer
