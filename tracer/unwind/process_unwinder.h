// Walks the stack of a stopped thread of another process. A library's unwind table comes from that process's memory,
// since its file may have been replaced.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "tracer/os/mapped_modules.h"
#include "tracer/unwind/stack_walk.h"

namespace mprofiler::tracer {

class ProcessUnwinder {
 public:
  struct Frame {
    uint64_t address = 0;  // within the instruction that is under way
    uint64_t stack_pointer = 0;
    bool is_signal_return = false;  // the frames before it are a signal handler's
  };
  // False ends the walk.
  using Visit = std::function<bool(const Frame&)>;
  // For code without unwind tables that keeps the callee-saved registers: how far above the stack pointer the return
  // address lies, if `return_address` is in such code.
  using FrameSize = std::function<std::optional<uint64_t>(uint64_t return_address)>;

  // `id` is any live thread. `memory` and `modules` must outlive it.
  ProcessUnwinder(pid_t id, const ProcessMemory& memory, const MappedModules& modules);
  // For a forked child, which shares its parent's tables.
  ProcessUnwinder(const ProcessUnwinder& parent, const ProcessMemory& memory, const MappedModules& modules)
      : memory_(memory), modules_(modules), tables_(parent.tables_) {}

  // `module` has just been loaded, perhaps where another one was.
  void forget_code_at(const MappedModule& module);

  // Innermost first.
  void walk(const Registers& registers, const Visit& visit, const FrameSize& frame_size = nullptr);

 private:
  const FrameRule* rule_at(uint64_t address);
  bool is_signal_return(uint64_t address);

  const ProcessMemory& memory_;
  const MappedModules& modules_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<UnwindTable>> tables_;  // by the start of the module
  absl::flat_hash_map<uint64_t, bool> signal_returns_;
};

}  // namespace mprofiler::tracer
