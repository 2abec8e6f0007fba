// The threads under ptrace, and the images that they run in. It waits for their stops, lets them go on, holds all
// threads of an image, and detaches from them. For the session's thread.
#pragma once

#include <map>
#include <set>

#include "tracer/targets/ptrace/traced_image.h"

namespace mprofiler::tracer {

struct TracedThread {
  pid_t process = 0;
  pid_t image = 0;  // whose memory it runs in; 0 if it is not recorded
  bool awaits_exec = false, has_execed = false;
  bool comes_from_shim = false;  // which has prepared the environment for the exec
  bool is_in_report = false;
  std::optional<Stop> held;
};

class TracedThreads {
 public:
  // Called at a system call, a new task or an exec, before the thread goes on.
  using OnStop = std::function<void(Tracee, TracedThread&, Stop::Kind)>;
  // This takes over waiting for children, and passes on what their parent would have been told.
  using ChildNews = std::function<void(pid_t pid, int status)>;

  TracedThreads(EventLoop& loop, OnStop on_stop, ChildNews on_child_news);
  TracedThreads(const TracedThreads&) = delete;

  // Call it on SIGCHLD.
  void wake();
  // Handles the stops that have happened.
  void poll();
  bool has_no_children() const { return has_no_children_; }

  // For a thread that is traced already, such as a new task of a traced one.
  void add(pid_t tid, const TracedThread& thread);
  // Follows a running thread, or the child that it starts next, to an exec. False, with errno set, if it may not.
  bool await_exec(pid_t tid, const TracedThread& thread);
  // Detaches from such a thread, before it has run much further.
  void stop_awaiting_exec(pid_t tid);
  // Leaves the thread stopped.
  void abandon(pid_t tid) { threads_.erase(tid); }
  const TracedThread* find(pid_t tid) const { return threads_.contains(tid) ? &threads_.at(tid) : nullptr; }
  std::map<pid_t, TracedImage>& images() { return images_; }
  TracedImage* image_of(const TracedThread& thread);

  // Seizes and holds every thread of a running process. Those that can be borrowed come first. Throws Error.
  std::vector<Tracee> seize_process(pid_t pid);
  // Lets the held threads go on, now that the process has an image.
  void resume_process(pid_t pid);

  // These take the hooks out, and detach.
  void release(pid_t image);
  void release_all();
  bool is_releasing_all() const { return is_releasing_all_; }
  // For OnStop. The image is released once the current stop is handled, and `tid` stays stopped until then.
  void release_soon(pid_t image);
  void wait_for_release(pid_t tid);

 private:
  bool handle_next();
  void handle(pid_t tid, int status);
  void begin_new_program(pid_t pid);
  void go_on(pid_t tid, const Stop& stop);
  void forget(pid_t tid);
  bool hold(pid_t image);
  void release_given_up();

  OnStop on_stop_;
  ChildNews on_child_news_;
  Descriptor doorbell_;
  EventLoop::Watch doorbell_watch_;

  std::map<pid_t, TracedThread> threads_;
  std::map<pid_t, TracedImage> images_;
  std::set<pid_t> held_images_, given_up_;
  std::map<pid_t, int> early_stops_;  // of new tasks whose parent has yet to report them
  std::vector<pid_t> waiting_for_release_;
  bool is_releasing_all_ = false, has_no_children_ = false;
};

}  // namespace mprofiler::tracer
