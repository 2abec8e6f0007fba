// Something that the tracer records besides allocations. tracer/app/sources.h lists them all.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <vector>

#include "logformat/support/command_line.h"

namespace mprofiler::tracer {

class Recording;
struct Settings;

// These are called on the thread that drains the rings, so they must return at once. A source does its work on a
// thread of its own.
class Source {
 public:
  virtual ~Source() = default;

  // With `before_exec`, the one target is a forked child that has yet to run its command. Throws Error.
  virtual void start(const std::vector<pid_t>& targets, bool before_exec) = 0;
  // The shim has greeted from this process, which may be a target or have greeted before. Never with --no-trace.
  virtual void process_started(pid_t /*pid*/) {}
  // The process is waiting at a mark, or at its exit.
  virtual void sample_now(pid_t /*pid*/) {}
  // Adds its last records. A launched target may have been reaped.
  virtual void finish() = 0;
};

using SourceMaker = std::function<std::unique_ptr<Source>(Recording&)>;

struct SourceKind {
  void (*add_options)(OptionTable& options);
  // Runs before any file is touched. Empty if the options do not ask for this source. Throws Error for bad options.
  SourceMaker (*choose)(const Arguments& arguments, const Settings& settings);
};

}  // namespace mprofiler::tracer
