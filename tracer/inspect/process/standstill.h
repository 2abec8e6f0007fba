#pragma once

#include <map>
#include <mutex>

#include "tracer/inspect/process/allocator_code.h"
#include "tracer/inspect/process/sleeping_thread.h"
#include "tracer/tracee/tracee.h"

namespace mprofiler::tracer {

// A time in which no thread of a process runs. Each thread is either held with ptrace, or left asleep and watched.
// Nothing is changed in the process that would need undoing, so it runs on if the tracer dies.
class Standstill {
 public:
  // `allocator_code` is where a thread must not stand. The caller vouches for `waiting_thread`, unless it is 0.
  Standstill(pid_t pid, AllocatorCode allocator_code, pid_t waiting_thread);

  // Calls `work` if all threads sleep, without touching them. Returns whether they did.
  bool watch(const std::function<void()>& work);
  // Stops the threads, calls `work` and lets them go. All that happens on a thread of its own, because only the end of
  // a tracer frees a tracee that never stopped. Throws Error if ptrace is refused, and whatever `work` throws.
  //
  // A thread whose call would be cut short is only watched. So is one whose call would be restarted, if `spares` says
  // so.
  void hold(const std::function<bool(pid_t)>& spares, const std::function<void()>& work);
  // For how long hold() kept any thread stopped.
  uint64_t pause() const { return pause_; }

  // The rest is for `work`.
  std::vector<InspectedThread> threads(const Memory& memory) const;
  // A thread that may be in the middle of an allocator's call.
  std::optional<pid_t> thread_in_allocator() const;
  // Whether job control or a debugger has stopped the process, so that waiting for a better moment is of no use.
  bool is_stopped_by_others() const { return is_stopped_by_others_; }
  // Those that were not held and have run since, or that are new. It can also be asked afterwards.
  std::vector<pid_t> threads_that_ran() const;

 private:
  struct Thread {
    enum class State {
      watched,
      vouched_for,
      stopping,  // it will stop before it runs any more of the program's code
      stopped,
      ignored,  // it has ended, or is one of the kernel's workers
    };
    State state = State::watched;
    std::string name;
    std::optional<SleepingThread> sleeper;  // if it slept when it was last looked at
    // Where it stands, if that is known.
    std::optional<SystemCallState> place;
    Registers registers;      // if stopped
    bool is_waiting = false;  // in its system call, and not on the way out of it
    int signal = 0;           // that it was about to get
  };

  Thread& add_thread(pid_t tid);
  bool stop_new_threads(const std::function<bool(pid_t)>& spares);
  void stop_thread(pid_t tid, Thread& thread);
  bool collect(pid_t tid, Thread& thread);
  void await_stops();
  bool is_in_allocator(const Thread& thread) const;
  void run_briefly(const std::vector<pid_t>& tids, unsigned round);
  void leave_allocator();
  void release();
  void reap_ended_threads();

  pid_t pid_, waiting_thread_;
  AllocatorCode allocator_code_;
  std::map<pid_t, Thread> threads_;
  bool is_stopped_by_others_ = false;
  uint64_t first_stop_ = 0, pause_ = 0;
  std::mutex seized_mutex_;
  std::vector<pid_t> seized_;
};

}  // namespace mprofiler::tracer
