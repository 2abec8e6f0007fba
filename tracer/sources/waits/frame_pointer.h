// /proc shows a sleeping thread's stack and instruction pointers, but not its frame pointer, without which a stack ends
// at the first function that keeps one. This finds that function's frame by the call that entered it.
#pragma once

#include <unordered_map>

#include "tracer/sources/perf/sample_stacks.h"
#include "tracer/sources/waits/bpf/events.h"

namespace mprofiler::tracer {

// Zero would tell the unwinder that the stack ends.
constexpr uint64_t kUnknownFramePointer = 1;

// The registers that are known of a sleeping thread.
DwarfRegisters registers_of(const wait_call& call);

class FramePointerSearch {
 public:
  explicit FramePointerSearch(SampleStacks& stacks) : stacks_(stacks) {}

  // kUnknownFramePointer if none is needed, or the function has no symbol or was not called directly.
  uint64_t find(pid_t pid, const wait_call& call, const StackCopy& stack);

 private:
  std::optional<uint64_t> function_start(const AddressSpace::LoadedFile& loaded, uint64_t address);
  uint64_t frame_of(pid_t pid, uint64_t function, uint64_t stack_pointer, const StackCopy& stack) const;

  SampleStacks& stacks_;
  std::unordered_map<logformat::ModuleId, std::map<uint64_t, uint64_t>> function_ends_;  // by start
};

}  // namespace mprofiler::tracer
