// Turns frames into Symbol records on a thread of its own, so that reading debug information never holds up the rings.
// One thread does all such slow work: a second would take the target's core on a machine with two.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <thread>

#include "tracer/symbols/kernel_symbols.h"
#include "tracer/symbols/module_files.h"
#include "tracer/symbols/module_symbols.h"

namespace mprofiler::tracer {

class Symbolizer {
 public:
  // Called from any thread, with a sentence on a file that could not be read.
  using ReportProblem = std::function<void(const std::string&)>;

  // Unless `is_enabled`, requests are dropped.
  Symbolizer(logformat::LogWriter& log, DebugSearch search, bool is_enabled, ReportProblem report);

  // Without a `module`, the address is the kernel's.
  void request(logformat::FrameId frame, const ModuleFile* module, uint64_t address);
  // The kernel takes 50 ms to list its symbols. Asked early, a late frame does not delay the end.
  void expect_kernel_frames() { request({}, nullptr, 0); }
  std::vector<logformat::SourceLocation> resolve(const ModuleFile& module, uint64_t address);

  // Returns when every request has its record.
  void finish() { thread_ = {}; }

 private:
  struct Request {
    logformat::FrameId frame;
    const ModuleFile* module;
    uint64_t address;
  };

  void serve_requests(const std::stop_token& stop);
  std::vector<logformat::SourceLocation> resolve_in_kernel(uint64_t address);

  logformat::LogWriter& log_;
  DebugSearch search_;
  bool is_enabled_;
  ReportProblem report_;

  std::mutex modules_mutex_;  // libdw is not thread-safe
  std::map<logformat::ModuleId, ModuleSymbols> modules_;
  std::optional<KernelSymbols> kernel_;  // for thread_ alone

  std::mutex queue_mutex_;
  std::condition_variable_any queue_changed_;
  std::vector<Request> queue_;
  std::jthread thread_;
};

}  // namespace mprofiler::tracer
