// Walks the stack of a stopped thread of another process, with libunwind. Unwind tables come from that process's
// memory.
#pragma once

#include <functional>
#include <memory>

#include "tracer/arch/arch.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

class RemoteUnwinder {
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
  RemoteUnwinder(pid_t id, const ProcessMemory& memory, const MappedModules& modules);
  ~RemoteUnwinder();

  // After `modules` has changed.
  void forget_code();

  // Innermost first.
  void walk(const Registers& registers, const Visit& visit, const FrameSize& frame_size = nullptr);

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace mprofiler::tracer
