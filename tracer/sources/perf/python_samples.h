// Adds Python's frames to CPU samples. For one thread.
//
// A sample holds a copy of the native stack only. Python's frames lie on the heap, so they are read from the running
// thread as soon as the sample arrives. They are left out unless they can still be taken for the sample's.
#pragma once

#include "tracer/os/mapped_modules.h"
#include "tracer/python/code.h"
#include "tracer/sources/perf/perf_record.h"

namespace mprofiler::tracer {

struct SampledFrame {
  logformat::FrameId frame{};
  uint64_t address = 0, stack_pointer = 0;
};

class PythonSamples {
 public:
  explicit PythonSamples(PythonCodes& codes) : codes_(codes) {}

  // Give it every record of process_changes_event().
  void follow(const PerfRecord& record);
  // Whether any process so far has run Python.
  bool has_seen_python() const { return has_seen_python_; }

  // `native` are the frames of the sample's user stack, innermost first. Returns them with Python's among them, or
  // nothing.
  std::vector<logformat::FrameId> complete(const PerfRecord& sample, std::span<const SampledFrame> native);

 private:
  struct Interpreter {
    explicit Interpreter(pid_t pid) : memory(pid) {}

    ProcessMemory memory;
    const python::Layout* layout = nullptr;
    uint64_t code_type = 0;
    AddressSpan extent, eval_loop;
    // Code that the interpreter calls from everywhere: its own, the C library's and the shim's.
    std::vector<AddressSpan> everyday_code;
    absl::flat_hash_map<pid_t, uint64_t> thread_states;
    uint64_t next_search = 0;  // a time
  };

  Interpreter* interpreter_of(pid_t pid);
  static uint64_t thread_state_of(Interpreter& interpreter, const PerfRecord& sample);
  static bool is_still_in_call(const Interpreter& interpreter, const PerfRecord& sample,
                               std::span<const SampledFrame> native);

  PythonCodes& codes_;
  absl::flat_hash_map<pid_t, std::unique_ptr<Interpreter>> interpreters_;  // null for a process without one
  std::vector<python::RunningFrame> frames_;                               // of the sample at hand
  bool has_seen_python_ = false;
};

}  // namespace mprofiler::tracer
