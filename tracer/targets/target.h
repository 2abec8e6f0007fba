#pragma once

#include <sys/signalfd.h>

#include "tracer/os/inherited_state.h"
#include "tracer/targets/shim_listener.h"

namespace mprofiler::tracer {

// The part of a session that its target works with. For the session's thread.
class TargetHost {
 public:
  using EndReason = logformat::RecordingEnd::Reason;

  virtual Recording& recording() = 0;
  virtual EventLoop& loop() = 0;
  virtual ProcessTable& processes() = 0;
  virtual ShimListener& shim_listener() = 0;
  virtual const InheritedState& inherited() const = 0;
  // Ends the recording after this round. The first reason counts.
  virtual void stop(EndReason reason) = 0;
  // Handles what has happened, waiting at most that long for something to.
  virtual void run_once(int timeout_milliseconds) = 0;

 protected:
  ~TargetHost() = default;
};

// What is being recorded: a command to launch, or processes to attach to. Called on the session's thread.
class Target {
 public:
  virtual ~Target() = default;

  virtual std::vector<std::string> command() const = 0;
  // The program's name or path, for the trace folder.
  virtual std::string name() const { return command().front(); }
  virtual bool is_launched() const = 0;

  // Returns the processes. A launched one exists, but has not run its command yet. Throws Error.
  virtual std::vector<pid_t> prepare(TargetHost& host) = 0;
  // Throws Error.
  virtual void begin() = 0;

  // Every signal that is sent to mprofiler comes here.
  virtual void on_signal(const signalfd_siginfo& signal) = 0;
  // Nothing is left to record. Asked after every round.
  virtual bool has_ended() = 0;
  // 128 + the signal if it was killed; -1 while it runs.
  virtual int exit_status() const = 0;

  // The recording is about to end, whether or not the target has. The last events are taken in after this.
  // It may be called again, and without prepare().
  virtual void stop_recording() {}
  // The trace is complete. Waits for as long as mprofiler should stay, and gives its exit status. Throws Error.
  virtual int conclude() = 0;
};

}  // namespace mprofiler::tracer
