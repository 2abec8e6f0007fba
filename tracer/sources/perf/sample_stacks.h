// Turns perf samples into stacks of the trace. A stack that does not reach its thread's first function is marked as
// cut. For one thread.
#pragma once

#include <unordered_map>

#include "tracer/sources/perf/code_maps.h"
#include "tracer/sources/perf/python_samples.h"
#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {

class SampleStacks {
 public:
  explicit SampleStacks(Recording& recording) : recording_(recording), maps_(recording) {}

  // With `python`, a sample that has only just been taken can get Python's frames too.
  logformat::StackId stack_of(const PerfRecord& sample, PythonSamples* python = nullptr);
  // A stack of one made-up frame, such as "[lost samples]".
  logformat::StackId labelled_stack(const std::string& label);

  CodeMaps& maps() { return maps_; }
  const FrameRule* rule_at(const AddressSpace::LoadedFile& loaded, uint64_t address);

 private:
  struct Instruction {
    logformat::FrameId frame{};
    const FrameRule* rule = nullptr;
  };

  const Instruction* instruction_at(pid_t pid, uint64_t address);
  bool find_user_frames(const PerfRecord& sample);
  uint32_t frame_limit() const;

  Recording& recording_;
  CodeMaps maps_;
  std::unordered_map<logformat::ModuleId, std::optional<UnwindTable>> tables_;
  absl::flat_hash_map<std::pair<logformat::ModuleId, uint64_t>, Instruction> instructions_;
  // Of the sample at hand, innermost first.
  std::vector<SampledFrame> user_frames_;
  std::vector<logformat::FrameId> frames_;
};

}  // namespace mprofiler::tracer
