#include "tracer/targets/ptrace/traced_threads.h"

#include <sys/eventfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

constexpr int kContinuedStatus = 0xffff;

bool wait_for_child_signal(long nanoseconds) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec timeout{.tv_nsec = nanoseconds};
  return sigtimedwait(&child, nullptr, &timeout) == SIGCHLD;
}

}  // namespace

TracedThreads::TracedThreads(EventLoop& loop, OnStop on_stop, ChildNews on_child_news)
    : on_stop_(std::move(on_stop)),
      on_child_news_(std::move(on_child_news)),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      doorbell_watch_(loop, doorbell_, [this] { poll(); }) {}

void TracedThreads::release_all() {
  release_given_up();
  while (!images_.empty()) release(images_.begin()->first);
  is_releasing_all_ = true;
  // These are between two programs, or were slow to stop. Whatever remains is let go of when mprofiler exits.
  for (auto& [tid, thread] : threads_) thread.image = 0;
  hold(0);
  held_images_.clear();
  for (const auto& [tid, thread] : std::map(threads_)) {
    if (thread.held) go_on(tid, *thread.held);
  }
  for (const auto& [tid, status] : early_stops_) Tracee(tid).detach();
}

void TracedThreads::add(pid_t tid, const TracedThread& thread) {
  threads_[tid] = thread;
  if (const auto early = early_stops_.extract(tid)) {
    handle(tid, early.mapped());
  } else if (!is_alive(tid)) {
    forget(tid);
  }
}

bool TracedThreads::await_exec(pid_t tid, const TracedThread& thread) {
  if (!threads_.contains(tid) && !Tracee(tid).seize(Tracee::Follows::new_tasks)) return false;
  add(tid, thread);
  return true;
}

void TracedThreads::stop_awaiting_exec(pid_t tid) {
  const auto found = threads_.find(tid);
  if (found != threads_.end() && std::exchange(found->second.awaits_exec, false)) Tracee(tid).interrupt();
}

std::vector<Tracee> TracedThreads::seize_process(pid_t pid) {
  // A thread that is not seized yet can start another.
  for (bool has_new = true; std::exchange(has_new, false);) {
    for (const pid_t tid : live_threads_of(pid)) {
      if (threads_.contains(tid)) continue;
      if (Tracee(tid).seize(Tracee::Follows::new_tasks)) {
        threads_[tid] = {.process = pid, .image = pid};
        has_new = true;
      } else if (const int error = errno; error != ESRCH && tracer_of(tid) != getpid() && is_alive(tid)) {
        throw refusal(tid, error);
      }
    }
    if (!hold(pid)) throw Error("one of its threads is in an uninterruptible wait; try again later");
  }
  std::vector<Tracee> seized;
  for (const auto& [tid, thread] : threads_) {
    if (thread.image == pid) seized.emplace_back(tid);
  }
  const auto others = std::stable_partition(seized.begin(), seized.end(), [this](Tracee tracee) {
    const std::optional<Stop>& held = threads_.at(tracee.tid()).held;
    return held && held->kind == Stop::Kind::interrupt;
  });
  if (others == seized.begin()) throw Error("it is ending, stopped or busy with signals; try again");
  return seized;
}

void TracedThreads::resume_process(pid_t pid) {
  held_images_.erase(pid);
  for (auto& [tid, thread] : threads_) {
    if (thread.image != pid || !thread.held) continue;
    images_.at(pid).hooks().move_aside(Tracee(tid));
    go_on(tid, *std::exchange(thread.held, std::nullopt));
  }
  wake();
}

void TracedThreads::wake() { eventfd_write(doorbell_.get(), 1); }

void TracedThreads::poll() {
  // Stops come in quick succession, and a round of the session's loop costs more than one of them.
  constexpr uint64_t kSlice = 2'000'000, kLinger = 200'000;
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  const uint64_t deadline = monotonic_nanoseconds() + kSlice;
  while (handle_next() || (!images_.empty() && wait_for_child_signal(kLinger))) {
    release_given_up();
    if (monotonic_nanoseconds() > deadline) return wake();
  }
}

bool TracedThreads::handle_next() {
  int status = 0;
  const pid_t tid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WNOTHREAD);
  has_no_children_ = tid < 0 && errno == ECHILD;
  if (tid > 0) handle(tid, status);
  return tid > 0;
}

void TracedThreads::handle(pid_t tid, int status) {
  const Stop stop(status);
  const auto tell_parent = [&](int news) {
    if (on_child_news_) on_child_news_(tid, news);
  };
  if (WIFCONTINUED(status)) return tell_parent(status);
  if (stop.kind == Stop::Kind::ended) {
    early_stops_.erase(tid);
    forget(tid);
    return tell_parent(status);
  }
  // The first thread had ended before we came, and the one that ran the exec has taken its id.
  if (!threads_.contains(tid) && stop.kind != Stop::Kind::exec) {
    // Without an event, it is the stop of a child that is not traced.
    if (stop.kind == Stop::Kind::signal) return tell_parent(status);
    early_stops_[tid] = status;
    return;
  }

  const Tracee tracee(tid);
  if (stop.kind == Stop::Kind::exec) begin_new_program(tid);
  if (stop.kind == Stop::Kind::system_call || stop.kind == Stop::Kind::new_task || stop.kind == Stop::Kind::exec) {
    on_stop_(tracee, threads_.at(tid), stop.kind);
  } else if (stop.kind == Stop::Kind::job_control) {
    tell_parent(W_STOPCODE(WSTOPSIG(status)));
  } else {
    // A traced thread is woken even by signals that it ignores.
    tracee.restart_interrupted_call();
    if (stop.kind == Stop::Kind::interrupt) tell_parent(kContinuedStatus);
  }
  const bool must_wait = !waiting_for_release_.empty() && waiting_for_release_.back() == tid;
  if (!must_wait && threads_.contains(tid)) go_on(tid, stop);
}

void TracedThreads::begin_new_program(pid_t pid) {
  const bool comes_from_shim = std::ranges::any_of(
      threads_, [&](const auto& entry) { return entry.second.process == pid && entry.second.comes_from_shim; });
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.process == pid; });
  images_.erase(pid);
  // A vfork child that the old image leaves behind has nothing to do with the new one.
  for (auto& [tid, thread] : threads_) {
    if (thread.image == pid) thread.image = 0;
  }
  threads_[pid] = {.process = pid, .comes_from_shim = comes_from_shim};
}

TracedImage* TracedThreads::image_of(const TracedThread& thread) {
  const auto found = images_.find(thread.image);
  return found != images_.end() ? &found->second : nullptr;
}

void TracedThreads::go_on(pid_t tid, const Stop& stop) {
  const Tracee tracee(tid);
  TracedThread& thread = threads_.at(tid);
  if (held_images_.contains(thread.image)) {
    thread.held = stop;
  } else if (is_releasing_all_ || (image_of(thread) == nullptr && !thread.awaits_exec && !thread.has_execed)) {
    // Our interrupt may have cut a system call short. A detach sends the thread through signal delivery.
    if (stop.kind == Stop::Kind::system_call) tracee.restart_interrupted_call();
    tracee.detach(stop.signal);
    threads_.erase(tid);
  } else if (stop.kind == Stop::Kind::job_control) {
    tracee.stay_stopped();
  } else if (thread.awaits_exec) {
    tracee.run(stop.signal);
  } else {
    tracee.run_to_system_call(stop.signal);
  }
}

void TracedThreads::forget(pid_t tid) {
  const auto entry = threads_.extract(tid);
  if (!entry) return;
  const pid_t process = entry.mapped().process;
  if (TracedImage* image = image_of(entry.mapped())) image->thread_ended(tid);
  if (std::ranges::none_of(threads_, [&](const auto& other) { return other.second.process == process; })) {
    images_.erase(process);
    // A child that it forked as it was killed is never reported.
    std::erase_if(early_stops_, [&](const auto& stop) {
      if (images_.contains(parent_of(stop.first)) || images_.contains(process_of(stop.first))) {
        return false;
      }
      Tracee(stop.first).detach();
      return true;
    });
  }
}

// False if some thread is still in the kernel. It will stop before it runs the program's code again.
bool TracedThreads::hold(pid_t image) {
  constexpr uint64_t kPatience = 2'000'000'000;
  held_images_.insert(image);
  const auto is_running = [&](const auto& entry) {
    // A first thread that has ended is not reported while others live.
    return entry.second.image == image && !entry.second.held &&
           (entry.first != entry.second.process || is_alive(entry.first));
  };
  for (const auto& entry : threads_) {
    if (is_running(entry)) Tracee(entry.first).interrupt();
  }
  for (const uint64_t deadline = monotonic_nanoseconds() + kPatience; std::ranges::any_of(threads_, is_running);) {
    if (monotonic_nanoseconds() > deadline) return false;
    if (!handle_next()) wait_for_child_signal(1'000'000);
  }
  return true;
}

void TracedThreads::release(pid_t image) {
  hold(image);
  if (const auto found = images_.find(image); found != images_.end()) {
    found->second.remove_hooks();
    images_.erase(found);
  }
  held_images_.erase(image);
  std::vector<std::pair<pid_t, Stop>> held;
  for (auto& [tid, thread] : threads_) {
    if (thread.image != image) continue;
    thread.image = 0;
    if (thread.held) held.emplace_back(tid, *thread.held);
  }
  for (const auto& [tid, stop] : held) go_on(tid, stop);
  // Holding has taken SIGCHLDs that were meant for other stops.
  wake();
}

void TracedThreads::wait_for_release(pid_t tid) {
  // A thread of an image that is held stays stopped anyway.
  if (!held_images_.contains(threads_.at(tid).image)) waiting_for_release_.push_back(tid);
}

void TracedThreads::release_soon(pid_t image) {
  held_images_.insert(image);
  given_up_.insert(image);
}

void TracedThreads::release_given_up() {
  while (!given_up_.empty()) release(given_up_.extract(given_up_.begin()).value());
  for (const pid_t tid : std::exchange(waiting_for_release_, {})) Tracee(tid).run_to_system_call();
}

}  // namespace mprofiler::tracer
