// What all parts of the tracer write to. Everything here may be used from any thread, except the log's events and
// flushes, which belong to the session's.
#pragma once

#include <mutex>
#include <set>

#include "logformat/log/log_writer.h"
#include "tracer/os/clock.h"
#include "tracer/python/code.h"
#include "tracer/recording/settings.h"
#include "tracer/symbols/generated_code.h"
#include "tracer/symbols/module_files.h"
#include "tracer/symbols/stack_interner.h"
#include "tracer/symbols/symbolizer.h"

namespace mprofiler::tracer {

class Recording {
 public:
  // With an empty `log_file`, nothing is written.
  Recording(Settings settings, const std::vector<std::string>& command, Descriptor log_file);

  const Settings& settings() const { return settings_; }
  const logformat::RecordingStart& start() const { return start_; }

  uint64_t now() const { return time_of(monotonic_nanoseconds()); }
  uint64_t time_of(uint64_t monotonic) const {
    return monotonic > start_.monotonic_time ? monotonic - start_.monotonic_time : 0;
  }

  logformat::LogWriter& log() { return log_; }
  ModuleFiles& modules() { return modules_; }
  StackInterner& stacks() { return stacks_; }
  PythonCodes& python_codes() { return python_codes_; }
  GeneratedCode& generated_code() { return generated_code_; }
  Symbolizer& symbolizer() { return symbolizer_; }

  // Stores the notice and tells the user. A text is told and stored once, unless it counts lost events.
  void add_notice(const logformat::Notice& notice);
  // A notice of something that is not recorded, which makes the trace incomplete.
  void add_gap(std::string text) { add_notice({.text = std::move(text), .incomplete = true}); }
  uint64_t lost_events() const { return lost_events_; }

 private:
  Settings settings_;
  logformat::RecordingStart start_;
  logformat::LogWriter log_;
  ModuleFiles modules_;
  std::mutex notice_mutex_;
  std::set<std::string> notices_;
  std::atomic<uint64_t> lost_events_ = 0;
  Symbolizer symbolizer_;  // its thread adds notices until it is destroyed
  StackInterner stacks_;
  PythonCodes python_codes_{stacks_};
  GeneratedCode generated_code_{stacks_};
};

}  // namespace mprofiler::tracer
