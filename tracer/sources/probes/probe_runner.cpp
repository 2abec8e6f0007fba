#include "tracer/sources/probes/probe_runner.h"

#include <fmt/core.h>

#include "logformat/support/text.h"
#include "logformat/support/units.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

constexpr uint64_t kShortestStall = 1'000'000'000;

uint64_t next_tick(uint64_t now, uint64_t interval, uint64_t cpu_time) {
  constexpr uint64_t kIdlePerBusy = 9;
  return ((now + cpu_time * kIdlePerBusy) / interval + 1) * interval;
}

ProbeRunner::ProbeRunner(Recording& recording, std::string name, std::unique_ptr<Probe> probe, bool is_asked_for)
    : name_(std::move(name)),
      probe_(std::move(probe)),
      is_asked_for_(is_asked_for),
      interval_(recording.settings().interval),
      epoch_(recording.start().monotonic_time),
      recording_(&recording),
      series_(recording.log(), name_, recording.now()) {}

void ProbeRunner::tell(const std::string& what) const {
  if (recording_ != nullptr) recording_->add_notice({printable(fmt::format("probe {} {}", name_, what))});
}

void ProbeRunner::fail(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) return;
  failure_ = reason;
  if (is_asked_for_) tell("failed: " + reason);
}

void ProbeRunner::store(uint64_t time, const ProbeSample& taken) {
  const std::lock_guard lock(mutex_);
  if (recording_ != nullptr && !series_.add(time, taken)) {
    tell(fmt::format("has more than {} columns; the rest are dropped", SeriesLog::kMostColumns));
  }
}

void ProbeRunner::sample(bool is_last) {
  const std::lock_guard lock(probe_mutex_);
  const uint64_t time = now();
  ProbeSample taken{.is_last = is_last};
  try {
    probe_->measure(taken);
  } catch (const ProbeEnded&) {
    throw;
  } catch (const Error& error) {
    return fail(error.what());
  }
  // Dated by its start, a tick that begins during a mark could show there what the process did only afterwards.
  store(probe_->is_quick() ? now() : time, taken);
}

void ProbeRunner::run() {
  std::unique_lock lock(mutex_);
  busy_since_ = now();
  lock.unlock();
  try {
    probe_->prepare();
    for (uint64_t tick = 0;;) {
      lock.lock();
      busy_since_.reset();
      const std::chrono::nanoseconds pause(tick - std::min(tick, now()));
      changed_.wait_for(lock, pause, [this] { return is_due_ || is_ending_; });
      const bool is_last = is_ending_;
      is_due_ = false;
      busy_since_ = now();
      lock.unlock();

      const uint64_t cpu_before = thread_cpu_time();
      sample(is_last);
      if (is_last) break;
      // Over dozens of processes, the probes that nobody asked for would together take a quarter of a core.
      constexpr uint64_t kCostlyTick = 3'000'000, kTimesRarer = 10;
      const uint64_t cost = thread_cpu_time() - cpu_before;
      tick = next_tick(now(), interval_, !is_asked_for_ && cost > kCostlyTick ? cost * kTimesRarer : cost);
    }
  } catch (const std::exception& error) {
    fail(error.what());
  }
  {
    const std::scoped_lock both(probe_mutex_, mutex_);
    is_closed_ = true;
  }
  probe_->clean_up();
  lock.lock();
  busy_since_.reset();
  has_ended_ = true;
  changed_.notify_all();
}

bool ProbeRunner::sample_at_once(pid_t pid) {
  if (!probe_->is_quick()) return false;
  // A tick that is under way may have read the process before it came to the mark, so it cannot stand in for this.
  const std::chrono::nanoseconds patience(was_stuck_ ? 0 : kShortestStall);
  const std::unique_lock probe_lock(probe_mutex_, patience);
  was_stuck_ = !probe_lock;
  if (was_stuck_) return false;
  if (const std::lock_guard lock(mutex_); is_closed_) return false;
  const uint64_t time = now();
  ProbeSample taken;
  probe_->measure_at_once(pid, taken);
  store(time, taken);
  return true;
}

void ProbeRunner::request_sample() {
  const std::lock_guard lock(mutex_);
  is_due_ = true;
  changed_.notify_all();
}

void ProbeRunner::report_stall() {
  const std::lock_guard lock(mutex_);
  const uint64_t limit = std::max(kShortestStall, interval_);
  const std::optional<uint64_t> since = busy_since_;
  if (!since || now() - *since < limit || std::exchange(has_stalled_, true)) return;
  tell(fmt::format("has not answered for {}; its readings are skipped until it answers", format_duration(limit)));
}

void ProbeRunner::request_end() {
  end_requested_ = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
}

void ProbeRunner::finish() {
  using std::chrono::milliseconds;
  // The last sample of the counters is their total, and worth waiting for on a machine that is overloaded.
  const milliseconds patience(probe_->runs_foreign_code() ? 1000 : 3000), after_cancel(500);
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return has_ended_; };
  if (!changed_.wait_until(lock, end_requested_ + patience, is_over)) {
    if (!has_stalled_) tell("was still busy at the end, and was stopped");
    if (failure_.empty()) failure_ = "it never answered";
    if (probe_->cancel()) changed_.wait_for(lock, after_cancel, is_over);
  }
  if (series_.empty() && !failure_.empty()) {
    series_.add(0, {.readings = {{.column = {name_}, .remark = failure_}}});
  }
  series_.finish();
  recording_ = nullptr;
  const bool can_join = has_ended_;
  lock.unlock();
  can_join ? thread_.join() : thread_.detach();
}

}  // namespace mprofiler::tracer
