#include "tracer/targets/launch/launched_target.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "tracer/os/console.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/rings/failed_call.h"
#include "tracer/targets/inherited_filters.h"
#include "tracer/targets/launch/find_program.h"

namespace mprofiler::tracer {

LaunchedTarget::LaunchedTarget(std::string program, std::vector<std::string> command, bool uses_ptrace)
    : program_(std::move(program)), command_(std::move(command)), uses_ptrace_(uses_ptrace) {}

std::string LaunchedTarget::open_shim() {
  std::string shim = installed_file(ring::kShimFileName);
  shim_ = open_for_reading(shim);
  if (!shim_) throw_errno("the installation is incomplete: cannot read " + shim);
  // The loader splits its list at these, and has no escape for them.
  if (shim.find_first_of(": $") != std::string::npos) shim = proc_path(getpid(), fmt::format("fd/{}", shim_.get()));
  return shim;
}

std::vector<std::string> LaunchedTarget::child_environment(const std::string& shim) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  if (shim.empty()) return variables;
  const ring::CallSet forbidden = find_calls_forbidden_here();
  if (const auto call = ring::first_needed_call(forbidden, ring::Need::to_record_program)) {
    host_->recording().add_gap(fmt::format("{} is not recorded: {}", command_.front(), describe(call)));
    return variables;
  }

  const std::string session_prefix = std::string(ring::kSessionVariable) + '=';
  std::erase_if(variables, [&](const std::string& entry) {
    return entry.starts_with("LD_PRELOAD=") || entry.starts_with(session_prefix);
  });
  // The shim goes first, so that it forwards to an allocator that the user preloads.
  const char* preloaded = std::getenv("LD_PRELOAD");
  variables.push_back("LD_PRELOAD=" + shim +
                      (preloaded != nullptr && *preloaded != 0 ? std::string(":") + preloaded : ""));
  variables.push_back(session_prefix + host_->shim_listener().rendezvous());
  if (forbidden != 0) variables.push_back(handover_variable(ring::PreloadChange::none, forbidden));
  return variables;
}

std::vector<pid_t> LaunchedTarget::prepare(TargetHost& host) {
  host_ = &host;
  for (const pid_t pid : children_of_thread(getpid(), getpid())) inherited_children_.insert(pid);
  // Daemons then become our children, and can be waited for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (host.recording().settings().traces_allocations) {
    shim_path_ = open_shim();
    host.shim_listener().on_static_exec(std::bind_front(&LaunchedTarget::follow_static_exec, this));
  }
  child_.emplace(program_, command_, child_environment(uses_ptrace_ ? "" : shim_path_), host.inherited());
  host.inherited().close_pipes_and_sockets();
  return {child_->pid()};
}

PtraceRecorder& LaunchedTarget::recorder() {
  if (!recorder_) {
    recorder_ =
        std::make_unique<PtraceRecorder>(*host_, shim_path_, std::bind_front(&LaunchedTarget::note_child, this));
  }
  return *recorder_;
}

void LaunchedTarget::follow_static_exec(pid_t pid, pid_t tid, const ring::Hello& hello) {
  if (hello.greeting == ring::Greeting::exec_returned) {
    if (recorder_) recorder_->threads().stop_awaiting_exec(tid);
  } else if (!may_call_here(SYS_ptrace)) {
    throw Error("a seccomp filter forbids mprofiler to call ptrace");
  } else if (!recorder().follow_exec_of_thread(pid, tid, hello.forbidden_calls)) {
    throw refusal(tid, errno);
  }
}

void LaunchedTarget::begin() {
  if (!uses_ptrace_) return child_->release([] {});
  const std::string failure = fmt::format("cannot record {}: ", loaded_file(program_));
  try {
    if (!recorder().follow_exec(child_->pid())) {
      throw_errno(failure + "it needs ptrace, which Yama, a sandbox or another tracer forbids here");
    }
    child_->release([this] { recorder_->threads().poll(); });
    while (recorder_->is_launching() && exit_status_ < 0) host_->run_once(10);
    if (const auto& reason = recorder_->launch_failure()) {
      // It has not run an instruction yet.
      kill(child_->pid(), SIGKILL);
      throw Error(failure + *reason);
    }
  } catch (const Error&) {
    recorder_.reset();
    throw;
  }
}

void LaunchedTarget::note_child(pid_t pid, int status) {
  if (WIFEXITED(status) || WIFSIGNALED(status)) inherited_children_.erase(pid);
  if (pid != child_->pid() || exit_status_ >= 0) return;
  if (WIFSTOPPED(status)) {
    signals_.child_stopped(WSTOPSIG(status));
  } else if (WIFCONTINUED(status)) {
    signals_.child_continued();
  } else {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
}

void LaunchedTarget::reap_children() {
  if (recorder_) return recorder_->threads().wake();
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL | __WNOTHREAD)) > 0) {
    note_child(pid, status);
  }
  has_no_descendants_ = pid < 0 && errno == ECHILD;
}

void LaunchedTarget::stop_recording() {
  if (host_ != nullptr) host_->shim_listener().on_static_exec(nullptr);
  if (!recorder_) return;
  recorder_.reset();
  reap_children();
}

bool LaunchedTarget::has_only_inherited_children() const {
  return !inherited_children_.empty() && std::ranges::all_of(children_of_thread(getpid(), getpid()), [this](pid_t pid) {
    return inherited_children_.contains(pid);
  });
}

bool LaunchedTarget::has_ended() {
  // Most stragglers end within moments, and are not worth a line.
  constexpr uint64_t kReminderDelay = 50'000'000;
  if (recorder_) has_no_descendants_ = recorder_->threads().has_no_children();
  if (exit_status_ >= 0 && has_only_inherited_children()) has_no_descendants_ = true;
  if (exit_status_ < 0 || has_no_descendants_) return has_no_descendants_;
  const uint64_t now = host_->recording().now();
  reminder_time_ = reminder_time_.value_or(now + kReminderDelay);
  if (now >= *reminder_time_) {
    say(fmt::format("{} has ended; waiting for the processes that it started (Ctrl-C stops recording)",
                    command_.front()));
    reminder_time_ = UINT64_MAX;
  }
  return false;
}

void LaunchedTarget::on_signal(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo);
  if (number == SIGCHLD) {
    reap_children();
  } else if (exit_status_ < 0) {
    signals_.pass_on(signal, child_->pid());
  } else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
    host_->stop(TargetHost::EndReason::interrupted);
  } else if (number == SIGTSTP) {
    InheritedState::stop_with(number);
  }
}

int LaunchedTarget::conclude() {
  if (exit_status_ < 0) say(fmt::format("recording has ended; {} runs on", command_.front()));
  while (exit_status_ < 0) host_->run_once(-1);
  // A loader that fails says why itself, with 127, and a program that is killed at once has no time to greet.
  const bool was_missed = host_->recording().settings().traces_allocations && has_no_descendants_ &&
                          !host_->processes().has_recorded(child_->pid()) && exit_status_ < 127;
  if (was_missed)
    throw Error(fmt::format("{} ran, but mprofiler's recording library did not start in it; nothing was recorded",
                            command_.front()));
  return exit_status_;
}

}  // namespace mprofiler::tracer
