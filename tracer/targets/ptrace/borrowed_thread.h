// Makes calls in a stopped thread of another process. At every moment the thread can finish by itself and return to
// where it was, with its registers, errno and signal mask, so the tracer may be killed at any point.
#pragma once

#include "tracer/arch/arch.h"
#include "tracer/os/mapped_modules.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

class BorrowedThread {
 public:
  using Arguments = std::array<uint64_t, 6>;

  // The thread must be stopped by an interrupt or at the end of a system call. Without `errno_function`, it may only
  // make system calls. Like every call here, this throws Error if the thread ends or `idle` gives up.
  BorrowedThread(Tracee tracee, const ProcessMemory& memory, const MappedModules& modules, uint64_t errno_function,
                 Idle idle);
  BorrowedThread(const BorrowedThread&) = delete;
  // Leaves the thread stopped as it was found. If a call has thrown, the thread is running or gone instead.
  ~BorrowedThread();

  uint64_t call(uint64_t function, const Arguments& arguments = {});
  // Gives -errno on failure.
  long system_call(long number, const Arguments& arguments);
  // A system call that gives a descriptor, which is closed when the thread is given back.
  long open_descriptor(long number, const Arguments& arguments);

  // Copies `bytes` and a zero into the process, for as long as the thread is borrowed.
  uint64_t place(std::string_view bytes);

 private:
  uint64_t make(const call_stub::Request& request);
  Registers run_to_stop_at(uint64_t offset);
  void give_back();

  Tracee tracee_;
  const ProcessMemory& memory_;
  Idle idle_;
  Registers original_;
  uint64_t code_ = 0, request_ = 0;
  uint64_t placed_bytes_ = 0, descriptors_ = 0;
  bool is_waiting_for_request_ = false, has_restored_itself_ = false;
};

// Maps room for code that the module can reach with a jump. Throws Error.
uint64_t map_code_near(BorrowedThread& thread, const std::vector<MapsLine>& maps, const MappedModule& module,
                       uint64_t bytes);

}  // namespace mprofiler::tracer
