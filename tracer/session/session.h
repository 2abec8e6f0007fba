// One recording from start to end. A single thread owns the rings, the processes and the order of events; only
// compression, symbols, the doorbell and the sources have threads of their own.
#pragma once

#include "tracer/targets/target.h"

namespace mprofiler::tracer {

struct Outcome {
  logformat::RecordingEnd end;
  Totals totals;
  uint64_t lost_events = 0;
  uint64_t log_bytes = 0;
  std::optional<std::string> write_failure;
};

class Session final : public TargetHost {
 public:
  // Throws Error.
  Session(Recording& recording, Target& target, const InheritedState& inherited,
          std::vector<std::unique_ptr<Source>> sources);
  // The target outlives the session, and must let go of it also when an error ends the recording.
  ~Session() { target_.stop_recording(); }

  // Starts the target. Throws Error.
  std::vector<pid_t> start();
  // Records until the target ends or something stops it, and completes the log.
  Outcome record();

 private:
  Recording& recording() override { return recording_; }
  EventLoop& loop() override { return loop_; }
  ProcessTable& processes() override { return processes_; }
  ShimListener& shim_listener() override { return shim_listener_; }
  const InheritedState& inherited() const override { return inherited_; }
  void stop(EndReason reason) override { end_reason_ = end_reason_.value_or(reason); }
  void run_once(int timeout_milliseconds) override;

  void read_signals();
  bool set_outside_mark(pid_t pid, const std::string& name);
  void flush_when_due(uint64_t now);
  void show_progress(uint64_t now);
  Outcome finish();

  Recording& recording_;
  Target& target_;
  const InheritedState& inherited_;
  EventLoop loop_;
  EventSink sink_;
  std::vector<std::unique_ptr<Source>> sources_;
  ProcessTable processes_;
  ShimListener shim_listener_;
  EventLoop::Watch signal_watch_;
  std::vector<std::unique_ptr<MessageSocket>> mark_sockets_;
  std::vector<pid_t> roots_;
  std::optional<EndReason> end_reason_;
  uint64_t round_events_ = 0;
  uint64_t next_flush_ = 0, next_progress_ = 0;
};

}  // namespace mprofiler::tracer
