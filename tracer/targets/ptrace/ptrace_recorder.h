// The ptrace back end, for programs whose allocator a preloaded library cannot replace. It follows their threads and
// forks, and stops each at every system call. If the tracer dies, they run on. For the session's thread.
#pragma once

#include <map>
#include <set>

#include "tracer/targets/ptrace/traced_image.h"

namespace mprofiler::tracer {

class TargetHost;

class PtraceRecorder {
 public:
  // It takes over waiting for children, and passes on what their parent would have been told.
  using ChildNews = std::function<void(pid_t pid, int status)>;

  // Programs that are exec'd get the shim at `shim_path` if they can take it. Without one, no exec is followed.
  PtraceRecorder(TargetHost& host, std::string shim_path, ChildNews on_child_news = nullptr);
  PtraceRecorder(const PtraceRecorder&) = delete;
  // Takes the hooks out, and lets go of every thread.
  ~PtraceRecorder();

  // Records the program that `pid` is about to exec. False, with errno set, if it cannot be traced.
  bool follow_exec(pid_t pid);
  // Records a running process. Throws Error, and leaves it running.
  void attach(pid_t pid, bool checks_seccomp);

  // Call it on SIGCHLD.
  void wake();
  // Handles the stops that have happened.
  void poll();
  bool has_no_children() const { return has_no_children_; }
  bool is_launching() const { return launched_ != 0; }
  // Why the program of follow_exec could not be recorded. It is then left stopped before its first step.
  const std::optional<std::string>& launch_failure() const { return launch_failure_; }

 private:
  struct Thread {
    pid_t process = 0;
    pid_t image = 0;  // whose memory it runs in; 0 if it is not recorded
    bool awaits_exec = false, has_execed = false;
    bool is_in_report = false;
    std::optional<Stop> held;
  };

  bool handle_next();
  void handle(pid_t tid, int status);
  void go_on(pid_t tid, const Stop& stop);
  void forget(pid_t tid);
  void on_system_call(Tracee tracee, Thread& thread);
  void make_way_for(Tracee tracee, Thread& thread, const Registers& registers);
  void on_new_task(Tracee tracee, Thread& thread);
  void on_exec(Tracee tracee);
  void begin_program(Tracee tracee, Thread& thread);

  void announce(pid_t pid);
  bool hold(pid_t image);
  void release(pid_t image);
  void give_up(pid_t image, const std::string& reason);
  void release_given_up();
  TracedImage* image_of(const Thread& thread);

  TargetHost& host_;
  std::string shim_path_;
  ChildNews on_child_news_;
  Descriptor doorbell_;
  EventLoop::Watch doorbell_watch_;

  std::map<pid_t, Thread> threads_;
  std::map<pid_t, TracedImage> images_;
  std::set<pid_t> held_images_, given_up_;
  std::map<pid_t, int> early_stops_;  // of new tasks whose parent has yet to report them
  std::vector<pid_t> waiting_for_release_;
  pid_t launched_ = 0;
  std::optional<std::string> launch_failure_;
  bool is_over_ = false, has_no_children_ = false;
};

}  // namespace mprofiler::tracer
