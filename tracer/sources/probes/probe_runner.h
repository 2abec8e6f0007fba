// Runs one probe on a thread of its own: at once, at each multiple of the interval, on request, and a last time at the
// end. Ticks that pass while it is busy are skipped. No call here waits for the probe for longer than it says, and a
// probe that is still stuck at the end is left behind without access to the recording.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "tracer/os/clock.h"
#include "tracer/sources/probes/series_log.h"

namespace mprofiler::tracer {

class Recording;

// The first multiple of `interval` after `now` that keeps a probe which used `cpu_time` below a tenth of a CPU.
uint64_t next_tick(uint64_t now, uint64_t interval, uint64_t cpu_time);

class ProbeRunner : public std::enable_shared_from_this<ProbeRunner> {
 public:
  // A failure of a probe that `is_asked_for` is told to the user; any failure is kept in the trace.
  ProbeRunner(Recording& recording, std::string name, std::unique_ptr<Probe> probe, bool is_asked_for);
  // The thread shares the runner, so that it can be left behind. finish() must follow.
  void start() { thread_ = std::thread(&ProbeRunner::run, shared_from_this()); }

  // Reads a quick probe while `pid` waits, after any tick that is under way. False for other probes, and for one that
  // is stuck in a tick for over a second; request_sample() is then the next best.
  bool sample_at_once(pid_t pid);
  void request_sample();
  // Tells the user if the probe has been busy for far too long.
  void report_stall();

  // Asks for the last sample and the clean-up.
  void request_end();
  // Waits until the probe has had a moment since request_end().
  void finish();

 private:
  uint64_t now() const { return monotonic_nanoseconds() - epoch_; }
  void run();
  void sample(bool is_last);
  void store(uint64_t time, const ProbeSample& taken);
  void fail(const std::string& reason);
  void tell(const std::string& what) const;

  const std::string name_;
  const std::unique_ptr<Probe> probe_;
  const bool is_asked_for_;
  const uint64_t interval_, epoch_;
  std::chrono::steady_clock::time_point end_requested_;
  bool was_stuck_ = false;  // then sample_at_once() does not wait again, so that only one mark is held up
  std::thread thread_;

  std::timed_mutex probe_mutex_;  // held during calls of the probe; taken before `mutex_`

  std::mutex mutex_;  // guards the members below; never held during a call of the probe that can block
  std::condition_variable changed_;
  Recording* recording_;  // null once the runner has finished
  SeriesLog series_;
  std::optional<uint64_t> busy_since_;
  std::string failure_;  // the first
  bool is_closed_ = false, is_due_ = false, is_ending_ = false, has_ended_ = false, has_stalled_ = false;
};

}  // namespace mprofiler::tracer
