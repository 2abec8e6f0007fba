// What each stop of a traced thread means to the PtraceRecorder.
#include <fmt/core.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>

#include "tracer/os/console.h"
#include "tracer/targets/program_file.h"
#include "tracer/targets/ptrace/ptrace_recorder.h"
#include "tracer/targets/ptrace/shim_environment.h"
#include "tracer/targets/target_host.h"

namespace mprofiler::tracer {
namespace {

constexpr int kContinuedStatus = 0xffff;

uint64_t clone_flags(const ProcessMemory& memory, const Registers& registers) {
  const uint64_t first = registers.system_call_arguments()[0];
  if (registers.system_call() == SYS_clone) return first;
  if (registers.system_call() == SYS_clone3) return memory.read<uint64_t>(first).value_or(0);
  return registers.system_call() == SYS_vfork ? CLONE_VM : 0;
}

bool gains_privileges(pid_t tid, const std::string& path) {
  const std::string file = proc_path(tid, path.starts_with('/') ? "root" : "cwd/") + path;
  struct stat status {};
  return stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         preload_obstacle(file) == ring::Obstacle::gains_privileges;
}

}  // namespace

void PtraceRecorder::handle(pid_t tid, int status) {
  const Stop stop(status);
  const auto found = threads_.find(tid);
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
  if (found == threads_.end() && stop.kind != Stop::Kind::exec) {
    // Without an event, it is the stop of a child that is not traced.
    if (stop.kind == Stop::Kind::signal) return tell_parent(status);
    early_stops_[tid] = status;
    return;
  }

  const Tracee tracee(tid);
  if (stop.kind == Stop::Kind::system_call) {
    on_system_call(tracee, found->second);
  } else if (stop.kind == Stop::Kind::new_task) {
    on_new_task(tracee, found->second);
  } else if (stop.kind == Stop::Kind::exec) {
    on_exec(tracee);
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

void PtraceRecorder::on_system_call(Tracee tracee, Thread& thread) {
  if (std::exchange(thread.is_in_report, false)) return;
  if (std::exchange(thread.has_execed, false)) return begin_program(tracee, thread);
  TracedImage* image = image_of(thread);
  const auto registers = tracee.registers();
  if (image == nullptr || !registers) return;
  const long number = registers->system_call();
  if (number == SYS_getpid) {
    // Until it has run, a system call's result reads as "no such call".
    thread.is_in_report = registers->result() == -ENOSYS && image->take_report(tracee, *registers);
  } else if (!TracedImage::watches(number)) {
    if (registers->result() == -ENOSYS) make_way_for(tracee, thread, *registers);
  } else if (tracee.is_entering_system_call()) {
    image->before_system_call(tracee, *registers);
  } else {
    try {
      image->after_system_call(tracee, *registers);
    } catch (const Error& error) {
      if (is_alive(tracee.tid())) give_up(thread.image, error.what());
    }
  }
}

// Some system calls work differently, or not at all, on a process that is traced.
void PtraceRecorder::make_way_for(Tracee tracee, Thread& thread, const Registers& registers) {
  constexpr const char* kWantsPtrace = "it is about to be traced by another";
  const ProcessMemory& memory = image_of(thread)->memory();
  const auto arguments = registers.system_call_arguments();
  const bool is_ptrace = registers.system_call() == SYS_ptrace;
  const char* reason = nullptr;
  // LeakSanitizer starts its tracer with CLONE_UNTRACED.
  if ((is_ptrace && arguments[0] == PTRACE_TRACEME) || (clone_flags(memory, registers) & CLONE_UNTRACED) != 0) {
    reason = kWantsPtrace;
  } else if (registers.system_call() == SYS_execve &&
             gains_privileges(tracee.tid(), memory.read_text(arguments[0], PATH_MAX))) {
    reason = "it runs a setuid or setgid program";
  } else if (is_ptrace && (arguments[0] == PTRACE_ATTACH || arguments[0] == PTRACE_SEIZE)) {
    const auto wanted = threads_.find(static_cast<pid_t>(arguments[1]));
    if (wanted == threads_.end() || image_of(wanted->second) == nullptr) return;
    give_up(wanted->second.image, kWantsPtrace);
    if (!held_images_.contains(thread.image)) waiting_for_release_.push_back(tracee.tid());
  }
  if (reason == nullptr) return;
  if (thread.process == thread.image) return give_up(thread.image, reason);
  // A vfork child goes alone.
  host_.recording().add_notice(
      {.text = fmt::format("a child of {} is not recorded: {}", describe_process(thread.image), reason),
       .incomplete = true});
  thread.image = 0;
}

void PtraceRecorder::on_new_task(Tracee tracee, Thread& thread) {
  const pid_t tid = tracee.event_message();
  const auto registers = tracee.registers();
  if (tid == 0 || !registers) return;
  TracedImage* image = image_of(thread);
  const uint64_t flags = image != nullptr ? clone_flags(image->memory(), *registers)
                                          : clone_flags(ProcessMemory(tracee.tid()), *registers);
  Thread child{.process = (flags & CLONE_THREAD) != 0 ? thread.process : tid};
  if ((flags & CLONE_VM) != 0) {
    child.image = thread.image;
  } else if (image != nullptr) {
    try {
      images_.try_emplace(tid, *image, tid);
      child.image = tid;
    } catch (const Error& error) {
      host_.recording().add_notice(
          {.text = fmt::format("process {} is not recorded: {}", tid, error.what()), .incomplete = true});
    }
  }
  threads_[tid] = child;
  if (const auto early = early_stops_.extract(tid)) {
    handle(tid, early.mapped());
  } else if (!is_alive(tid)) {
    forget(tid);
  }
}

void PtraceRecorder::on_exec(Tracee tracee) {
  const pid_t pid = tracee.tid();
  std::erase_if(threads_, [&](const auto& entry) { return entry.second.process == pid; });
  images_.erase(pid);
  // A vfork child that the old image leaves behind has nothing to do with the new one.
  for (auto& [tid, thread] : threads_) {
    if (thread.image == pid) thread.image = 0;
  }
  threads_[pid] = {.process = pid, .has_execed = !shim_path_.empty()};
}

void PtraceRecorder::begin_program(Tracee tracee, Thread& thread) {
  const pid_t pid = tracee.tid();
  const bool is_launch = pid == launched_;
  if (is_launch) launched_ = 0;
  if (is_over_) return;
  const std::string file = proc_path(pid, "exe");
  try {
    const ring::Obstacle obstacle = preload_obstacle(file);
    if (needs_ptrace(open_for_reading(file), obstacle)) {
      images_.try_emplace(pid, host_.processes(), pid, tracee, logformat::Process::Origin::exec);
      thread.image = pid;
      announce(pid);
    } else if (access((proc_path(pid, "root") + shim_path_).c_str(), R_OK) != 0 ||
               !add_shim_to_environment(tracee, shim_path_, host_.shim_listener().rendezvous())) {
      throw Error(fmt::format("it {}", ring::describe(ring::Obstacle::shim_unreadable)));
    }
  } catch (const Error& error) {
    if (is_launch) {
      launch_failure_ = error.what();
      threads_.erase(pid);
    } else if (is_alive(pid)) {
      host_.recording().add_notice(
          {.text = fmt::format("{} is not recorded: {}", read_link(file), error.what()), .incomplete = true});
    }
  }
}

}  // namespace mprofiler::tracer
