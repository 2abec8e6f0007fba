// /proc shows a sleeping thread's stack and instruction pointers, but not its frame pointer, without which a stack ends
// at the first function that keeps one. This finds that function's frame by the call that entered it.
#pragma once

#include <unordered_map>

#include "tracer/sources/perf/code_maps.h"
#include "tracer/sources/waits/bpf/events.h"
#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {

// Zero would tell the unwinder that the stack ends.
constexpr uint64_t kUnknownFramePointer = 1;

class FramePointerSearch {
 public:
  explicit FramePointerSearch(Recording& recording) : maps_(recording) {}

  void follow(const PerfRecord& record) { maps_.follow(record); }
  // kUnknownFramePointer if none is needed, or the function has no symbol or was not called directly.
  uint64_t find(pid_t pid, const wait_call& call, const StackCopy& stack);

 private:
  struct Module {
    explicit Module(const Descriptor& file) : table(file) {}

    UnwindTable table;
    std::unordered_map<uint64_t, std::optional<FrameRule>> rules;
    std::optional<std::map<uint64_t, uint64_t>> function_ends;  // by start
  };

  Module& module_of(const ModuleFile& file) { return modules_.try_emplace(file.id, file.file).first->second; }
  std::optional<uint64_t> function_start(const AddressSpace::LoadedFile& loaded, uint64_t address);
  uint64_t frame_of(pid_t pid, uint64_t function, uint64_t stack_pointer, const StackCopy& stack) const;

  CodeMaps maps_;
  std::unordered_map<logformat::ModuleId, Module> modules_;
};

}  // namespace mprofiler::tracer
