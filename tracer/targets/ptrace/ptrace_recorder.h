// Whatever takes ptrace to record. It follows a thread to the exec of a static program, loads the shim there, and lets
// go. Where the shim does not fit, and after an attach to a linked allocator, it is the ptrace back end: it follows
// threads and forks, and stops each at every system call. If the tracer dies, they run on. For the session's thread.
#pragma once

#include "tracer/targets/ptrace/seccomp_check.h"
#include "tracer/targets/ptrace/traced_threads.h"
#include "tracer/targets/target.h"

namespace mprofiler::tracer {

class PtraceRecorder {
 public:
  // Programs that are exec'd get the shim at `shim_path` if they can take it. Without one, no exec is followed.
  PtraceRecorder(TargetHost& host, std::string shim_path, TracedThreads::ChildNews on_child_news = nullptr);
  PtraceRecorder(const PtraceRecorder&) = delete;
  // Takes the hooks out, and lets go of every thread.
  ~PtraceRecorder() { threads_.release_all(); }

  // Records the program that `pid` is about to exec. False, with errno set, if it cannot be traced.
  bool follow_exec(pid_t pid);
  // The same for a thread whose shim has asked for it, and waits. It may also start a child that makes the call.
  bool follow_exec_of_thread(pid_t pid, pid_t tid, ring::CallSet forbidden_to_shim);
  // Records a running process. Throws Error, and leaves it running.
  void attach(pid_t pid, bool checks_seccomp);

  TracedThreads& threads() { return threads_; }
  bool is_launching() const { return launched_ != 0; }
  // Why the program of follow_exec could not be recorded. It is then left stopped before its first step.
  const std::optional<std::string>& launch_failure() const { return launch_failure_; }

 private:
  void on_stop(Tracee tracee, TracedThread& thread, Stop::Kind kind);
  void on_system_call(Tracee tracee, TracedThread& thread);
  void make_way_for(Tracee tracee, TracedThread& thread, const Registers& registers);
  void on_new_task(Tracee tracee, TracedThread& thread);
  void begin_program(Tracee tracee, TracedThread& thread);
  void hand_over_to_shim(Tracee tracee);
  void begin_static_program(Tracee tracee, TracedThread& thread);
  void add_image(pid_t pid, Tracee tracee, logformat::Process::Origin origin, std::string_view reason);
  void give_up(pid_t image, const std::string& reason);

  TargetHost& host_;
  std::string shim_path_;
  TracedThreads threads_;
  std::map<pid_t, Confinement> confinements_;  // by process
  pid_t launched_ = 0;
  std::optional<std::string> launch_failure_;
};

}  // namespace mprofiler::tracer
