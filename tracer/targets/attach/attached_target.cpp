#include "tracer/targets/attach/attached_target.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "tracer/os/console.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/attach/find_processes.h"

namespace mprofiler::tracer {

namespace {

[[noreturn]] void fail_to_attach(const std::string& process, const Error& reason) {
  throw Error(fmt::format("cannot attach to {}: {}", process, reason.what()));
}

}  // namespace

AttachedTarget::AttachedTarget(std::vector<pid_t> pids, const Settings& settings, AttachOptions options)
    : pids_(std::move(pids)), command_(command_of(pids_.front())), options_(options) {
  for (const pid_t pid : pids_) {
    try {
      exit_files_[pid] = open_process(pid);
      if (!exit_files_[pid]) throw refusal(pid, errno);
      if (settings.traces_allocations && !kCanEnterRunningCode) {
        throw Error("attaching has not been ported to " MPROFILER_PROCESSOR
                    "; use --inspect to read its heap, or start it under mprofiler");
      }
      if (settings.traces_allocations) reaches_.emplace_back(pid, examine(pid));
    } catch (const Error& error) {
      fail_to_attach(describe_process(pid), error);
    }
  }
  // The ptrace back end waits for all tracees, so it starts after the injections.
  std::ranges::stable_sort(reaches_, {}, &std::pair<pid_t, Reach>::second);
}

std::string AttachedTarget::name() const { return program_name(pids_.front(), command_); }

std::vector<pid_t> AttachedTarget::prepare(TargetHost& host) {
  host_ = &host;
  return pids_;
}

void AttachedTarget::attach_to(pid_t pid, Reach reach) {
  const std::string name = describe_process(pid);
  try {
    if (reach == Reach::shim) {
      if (!injector_) injector_ = std::make_unique<Injector>(*host_, options_, is_cancelled_);
      injector_->inject(pid);
    } else {
      if (!recorder_) recorder_ = std::make_unique<PtraceRecorder>(*host_, "");
      recorder_->attach(pid, options_.checks_seccomp);
    }
    memories_.try_emplace(pid, living_id_of(pid));
  } catch (const Error& error) {
    // Among a server's workers, one may well end while we get round to it.
    if (pids_.size() > 1 && live_threads_of(pid).empty()) return say(name + " has ended");
    stop_recording();
    fail_to_attach(name, error);
  }
}

// The master of a server with workers hardly allocates, and an empty trace would be a riddle.
void AttachedTarget::name_children_left_out() {
  constexpr size_t kMostNamed = 8;
  std::vector<pid_t> children = with_all_descendants(pids_);
  std::erase_if(children, [this](pid_t pid) {
    return std::ranges::count(pids_, pid) != 0 || host_->processes().has(pid) || live_threads_of(pid).empty();
  });
  if (children.empty()) return;
  const std::string more =
      children.size() > kMostNamed ? fmt::format(" and {} more", children.size() - kMostNamed) : "";
  children.resize(std::min(children.size(), kMostNamed));
  host_->recording().add_notice({fmt::format(
      "the allocations of its existing children ({}{}) are not recorded; give -p for each, or --name with --all",
      fmt::join(children, " "), more)});
}

void AttachedTarget::begin() {
  is_attaching_ = true;
  for (const auto& [pid, reach] : reaches_) attach_to(pid, reach);
  is_attaching_ = false;
  const Settings& settings = host_->recording().settings();
  if (settings.traces_allocations) name_children_left_out();
  if (!settings.prints_stat) return;
  say(fmt::format("recording {}{}",
                  pids_.size() == 1 ? describe_process(pids_.front()) : fmt::format("{} processes", pids_.size()),
                  settings.duration ? "" : "; Ctrl-C detaches"));
}

void AttachedTarget::on_signal(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo);
  if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
    is_cancelled_ = true;
    host_->stop(TargetHost::EndReason::interrupted);
  } else if (number == SIGCHLD && recorder_) {
    recorder_->threads().wake();
  } else if (number == SIGTSTP && !is_attaching_ && !recorder_) {
    // A traced thread would be stopped with us.
    InheritedState::stop_with(number);
  }
}

bool AttachedTarget::has_left_its_program(pid_t pid) {
  const auto attached = memories_.find(pid);
  if (attached == memories_.end() || !attached->second.is_gone()) return false;
  // A process that is ending has no memory at all.
  if (const ProcessMemory current(pid); !current || current.is_gone()) return false;
  host_->recording().add_notice(
      {fmt::format("process {} called exec and now runs {}; attach again to record the new program", pid,
                   read_link(proc_path(pid, "exe")))});
  // The ptrace back end sees the exec itself.
  if (std::ranges::count(reaches_, std::pair(pid, Reach::shim)) != 0) host_->processes().end(pid);
  return true;
}

bool AttachedTarget::has_ended() {
  std::erase_if(exit_files_, [this](const auto& entry) {
    pollfd exit{.fd = entry.second.get(), .events = POLLIN};
    return poll(&exit, 1, 0) == 1 || has_left_its_program(entry.first);
  });
  return exit_files_.empty();
}

void AttachedTarget::stop_recording() {
  recorder_.reset();
  injector_.reset();
}

}  // namespace mprofiler::tracer
