// The part of a session that its target works with. For the session's thread.
#pragma once

#include "tracer/os/inherited_state.h"
#include "tracer/targets/shim_listener.h"

namespace mprofiler::tracer {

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

}  // namespace mprofiler::tracer
