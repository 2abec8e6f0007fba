#include "tracer/targets/launch/job_signals.h"

#include <unistd.h>

#include <utility>

#include "tracer/os/console.h"
#include "tracer/os/inherited_state.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

bool is_job_control_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

bool is_own_descendant(pid_t pid) {
  while (pid > 1 && pid != getpid()) pid = parent_of(pid);
  return pid == getpid();
}

bool is_foreground_job() {
  constexpr unsigned kTerminalGroupField = 8;
  return getpgrp() != 0 && stat_field(getpid(), kTerminalGroupField) == static_cast<uint64_t>(getpgrp());
}

}  // namespace

void JobSignals::pass_on(const signalfd_siginfo& signal, pid_t child) {
  const auto number = static_cast<int>(signal.ssi_signo);
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  // The terminal signals the whole group, except that a hang-up goes to the session's leader alone. The job's own
  // processes signal their group or their parent. Either way the child needs no copy.
  const bool is_from_outside = signal.ssi_code <= 0 && !is_own_descendant(sender);
  const bool is_hang_up =
      signal.ssi_code == SI_KERNEL && (number == SIGHUP || number == SIGCONT) && getsid(0) == getpid();
  // A timer that was set before mprofiler was run would have been the command's.
  const bool is_inherited_timer = signal.ssi_code == SI_KERNEL && number == SIGALRM;
  if (is_from_outside || is_hang_up || is_inherited_timer) kill(child, number);

  if (number == SIGCONT) requested_stop_ = 0;
  if (is_job_control_stop(number)) requested_stop_ = number;
  stop_if_job_has();
}

void JobSignals::child_stopped(int signal) {
  // A program that reads Ctrl-Z as a key, as node does, stops only itself. The shell must get its terminal back.
  if (signal == SIGTSTP && is_foreground_job()) requested_stop_ = signal;
  is_child_stopped_ = true;
  stop_if_job_has();
}

// A child that was stopped by itself may be continued by itself, and would then wait for a stopped tracer. So
// mprofiler follows only when the stop was asked of it too.
void JobSignals::stop_if_job_has() {
  if (requested_stop_ == 0 || !is_child_stopped_) return;
  show_status("");
  is_child_stopped_ = false;
  InheritedState::stop_with(std::exchange(requested_stop_, 0));
}

}  // namespace mprofiler::tracer
