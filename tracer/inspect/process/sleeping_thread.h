// What can be learnt of a thread without stopping it.
#pragma once

#include "tracer/os/memory.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

// A thread that was off the CPU when it was looked at: asleep, or stopped by job control or a tracer.
class SleepingThread {
 public:
  // Empty if it runs, or is gone.
  static std::optional<SleepingThread> look_at(pid_t pid, pid_t tid);

  const SystemCallState& call() const { return call_; }
  // What a stop may do to its system call.
  enum class Harm {
    none,
    restart,      // the tracer must have it made again, in place of EINTR, and its timeout then starts afresh
    short_count,  // it returns early, and that cannot be hidden
  };
  Harm harm_of_stop() const;
  bool has_run_since() const;

 private:
  pid_t pid_ = 0, tid_ = 0;
  uint64_t switches_ = 0;
  SystemCallState call_;
};

// Empty for a thread that has ended, and for one of the kernel's workers, which runs none of the program's code.
std::optional<ThreadState> program_thread_state(pid_t pid, pid_t tid);

// How often it has been put on a CPU. Empty if the kernel does not count that.
std::optional<uint64_t> turns_on_cpu(pid_t pid, pid_t tid);

// 0 if it cannot be found, as in a program without glibc.
uint64_t thread_pointer_from_outside(pid_t tid, const Memory& memory);

}  // namespace mprofiler::tracer
