// Waiting for threads, holding them, and letting them go. ptrace_recorder_stops.cpp has what each stop means.
#include "tracer/targets/ptrace/ptrace_recorder.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <algorithm>

#include "tracer/os/process_tree.h"
#include "tracer/targets/ptrace/seccomp_check.h"
#include "tracer/targets/target_host.h"

namespace mprofiler::tracer {
namespace {

bool wait_for_child_signal(long nanoseconds) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec timeout{.tv_nsec = nanoseconds};
  return sigtimedwait(&child, nullptr, &timeout) == SIGCHLD;
}

}  // namespace

PtraceRecorder::PtraceRecorder(TargetHost& host, std::string shim_path, ChildNews on_child_news)
    : host_(host),
      shim_path_(std::move(shim_path)),
      on_child_news_(std::move(on_child_news)),
      doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      doorbell_watch_(host.loop(), doorbell_, [this] { poll(); }) {}

PtraceRecorder::~PtraceRecorder() {
  release_given_up();
  while (!images_.empty()) release(images_.begin()->first);
  is_over_ = true;
  // These are between two programs, or were slow to stop. Whatever remains is let go of when mprofiler exits.
  for (auto& [tid, thread] : threads_) thread.image = 0;
  hold(0);
  held_images_.clear();
  for (const auto& [tid, thread] : std::map(threads_)) {
    if (thread.held) go_on(tid, *thread.held);
  }
  for (const auto& [tid, status] : early_stops_) Tracee(tid).detach();
}

void PtraceRecorder::announce(pid_t pid) {
  host_.recording().add_notice({fmt::format(
      "{} is static or has a malloc of its own, so it is recorded with ptrace; each allocator call and system call "
      "takes tens of microseconds longer",
      read_link(proc_path(pid, "exe")))});
}

bool PtraceRecorder::follow_exec(pid_t pid) {
  if (!Tracee(pid).seize(Tracee::Follows::new_tasks)) return false;
  threads_[pid] = {.process = pid, .awaits_exec = true};
  launched_ = pid;
  return true;
}

void PtraceRecorder::attach(pid_t pid, bool checks_seccomp) {
  held_images_.insert(pid);
  try {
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
    const auto lender = std::ranges::find_if(threads_, [&](const auto& entry) {
      return entry.second.image == pid && entry.second.held && entry.second.held->kind == Stop::Kind::interrupt;
    });
    if (lender == threads_.end()) throw Error("it is ending, stopped or busy with signals; try again");
    for (const auto& [tid, thread] : threads_) {
      if (thread.image == pid && checks_seccomp) check_seccomp(Tracee(tid), SystemCallsOf::trampolines);
    }
    const TracedImage& image =
        images_.try_emplace(pid, host_.processes(), pid, Tracee(lender->first), logformat::Process::Origin::attach)
            .first->second;
    announce(pid);
    held_images_.erase(pid);
    for (auto& [tid, thread] : threads_) {
      if (thread.image != pid || !thread.held) continue;
      image.hooks().move_aside(Tracee(tid));
      go_on(tid, *std::exchange(thread.held, std::nullopt));
    }
    wake();
  } catch (const Error&) {
    release(pid);
    throw;
  }
}

void PtraceRecorder::wake() { eventfd_write(doorbell_.get(), 1); }

void PtraceRecorder::poll() {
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

bool PtraceRecorder::handle_next() {
  int status = 0;
  const pid_t tid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WNOTHREAD);
  has_no_children_ = tid < 0 && errno == ECHILD;
  if (tid > 0) handle(tid, status);
  return tid > 0;
}

TracedImage* PtraceRecorder::image_of(const Thread& thread) {
  const auto found = images_.find(thread.image);
  return found != images_.end() ? &found->second : nullptr;
}

void PtraceRecorder::go_on(pid_t tid, const Stop& stop) {
  const Tracee tracee(tid);
  Thread& thread = threads_.at(tid);
  if (held_images_.contains(thread.image)) {
    thread.held = stop;
  } else if (is_over_ || (image_of(thread) == nullptr && !thread.awaits_exec && !thread.has_execed)) {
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

void PtraceRecorder::forget(pid_t tid) {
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
bool PtraceRecorder::hold(pid_t image) {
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

void PtraceRecorder::release(pid_t image) {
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

void PtraceRecorder::give_up(pid_t image, const std::string& reason) {
  host_.recording().add_notice(
      {.text = fmt::format("the rest of {} is not recorded: {}", describe_process(image), reason), .incomplete = true});
  held_images_.insert(image);
  given_up_.insert(image);
}

void PtraceRecorder::release_given_up() {
  while (!given_up_.empty()) release(given_up_.extract(given_up_.begin()).value());
  for (const pid_t tid : std::exchange(waiting_for_release_, {})) Tracee(tid).run_to_system_call();
}

}  // namespace mprofiler::tracer
