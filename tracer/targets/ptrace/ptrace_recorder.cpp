#include "tracer/targets/ptrace/ptrace_recorder.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <climits>

#include "tracer/sources/rings/failed_call.h"
#include "tracer/targets/inherited_filters.h"
#include "tracer/targets/program_file.h"
#include "tracer/targets/ptrace/hooked_calls.h"
#include "tracer/targets/ptrace/mapping_calls.h"
#include "tracer/targets/ptrace/shim_environment.h"
#include "tracer/targets/ptrace/static_shim.h"

namespace mprofiler::tracer {
namespace {

uint64_t clone_flags(const ProcessMemory& memory, const Registers& registers) {
  const uint64_t first = registers.system_call_arguments()[0];
  if (registers.system_call() == SYS_clone) return first;
  if (registers.system_call() == SYS_clone3) return memory.read<uint64_t>(first).value_or(0);
#ifdef SYS_vfork
  if (registers.system_call() == SYS_vfork) return CLONE_VM;
#endif
  return 0;
}

bool survives_stub_calls(Tracee tracee) {
  try {
    check_seccomp(tracee, SystemCallsOf::trampolines);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool gains_privileges(pid_t tid, const std::string& path) {
  const std::string file = proc_path(tid, path.starts_with('/') ? "root" : "cwd/") + path;
  struct stat status {};
  return stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         preload_obstacle(file) == ring::Obstacle::gains_privileges;
}

}  // namespace

PtraceRecorder::PtraceRecorder(TargetHost& host, std::string shim_path, TracedThreads::ChildNews on_child_news)
    : host_(host),
      shim_path_(std::move(shim_path)),
      threads_(host.loop(), std::bind_front(&PtraceRecorder::on_stop, this), std::move(on_child_news)) {}

bool PtraceRecorder::follow_exec(pid_t pid) {
  if (!threads_.await_exec(pid, {.process = pid, .awaits_exec = true})) return false;
  launched_ = pid;
  confinements_[pid].forbidden_to_shim = find_calls_forbidden_here();
  return true;
}

bool PtraceRecorder::follow_exec_of_thread(pid_t pid, pid_t tid, ring::CallSet forbidden_to_shim) {
  confinements_[pid] = {.forbidden_to_shim = forbidden_to_shim};
  return threads_.await_exec(tid, {.process = pid, .awaits_exec = true, .comes_from_shim = true});
}

void PtraceRecorder::attach(pid_t pid, bool checks_seccomp) {
  try {
    const std::vector<Tracee> seized = threads_.seize_process(pid);
    for (const Tracee tracee : seized) {
      if (checks_seccomp) check_seccomp(tracee, SystemCallsOf::trampolines);
    }
    add_image(pid, seized.front(), logformat::Process::Origin::attach,
              "its allocator is linked in, and it was running already");
    threads_.resume_process(pid);
  } catch (const Error&) {
    threads_.release(pid);
    throw;
  }
}

void PtraceRecorder::add_image(pid_t pid, Tracee tracee, logformat::Process::Origin origin, std::string_view reason) {
  threads_.images().try_emplace(pid, host_.processes(), pid, tracee, origin);
  host_.recording().add_notice({fmt::format(
      "{} is recorded with ptrace, because {}; each allocator call and system call takes tens of microseconds longer",
      read_link(proc_path(pid, "exe")), reason)});
}

void PtraceRecorder::give_up(pid_t image, const std::string& reason) {
  host_.recording().add_gap(fmt::format("the rest of {} is not recorded: {}", describe_process(image), reason));
  threads_.release_soon(image);
}

void PtraceRecorder::on_stop(Tracee tracee, TracedThread& thread, Stop::Kind kind) {
  if (kind == Stop::Kind::system_call) on_system_call(tracee, thread);
  if (kind == Stop::Kind::new_task) on_new_task(tracee, thread);
  if (kind == Stop::Kind::exec) thread.has_execed = !shim_path_.empty();
}

void PtraceRecorder::on_system_call(Tracee tracee, TracedThread& thread) {
  if (std::exchange(thread.is_in_report, false)) return;
  if (std::exchange(thread.has_execed, false)) return begin_program(tracee, thread);
  TracedImage* image = threads_.image_of(thread);
  const auto registers = tracee.registers();
  if (image == nullptr || !registers) return;
  const long number = registers->system_call();
  if (number == SYS_getpid) {
    // Until it has run, a system call's result reads as "no such call".
    thread.is_in_report = registers->result() == -ENOSYS && record_hooked_call(*image, tracee, *registers);
  } else if (!affects_mappings(number)) {
    if (registers->result() == -ENOSYS) make_way_for(tracee, thread, *registers);
  } else if (tracee.is_entering_system_call()) {
    before_mapping_call(*image, tracee, *registers);
  } else {
    try {
      after_mapping_call(*image, tracee, *registers);
    } catch (const Error& error) {
      if (is_alive(tracee.tid())) give_up(thread.image, error.what());
    }
  }
}

// Some system calls work differently, or not at all, on a process that is traced.
void PtraceRecorder::make_way_for(Tracee tracee, TracedThread& thread, const Registers& registers) {
  constexpr const char* kWantsPtrace = "another process is about to trace it";
  const ProcessMemory& memory = threads_.image_of(thread)->memory();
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
    const TracedThread* wanted = threads_.find(static_cast<pid_t>(arguments[1]));
    if (wanted == nullptr || threads_.image_of(*wanted) == nullptr) return;
    give_up(wanted->image, kWantsPtrace);
    threads_.wait_for_release(tracee.tid());
  } else if (const auto request =
                 ring::find_seccomp_request(registers.system_call(), arguments[0], arguments[1], arguments[2])) {
    Confinement& confinement = confinements_[thread.process];
    confinement.add(memory, request);
    if (confinement.forbids_reports) reason = "a seccomp filter forbids getpid, which recording with ptrace needs";
  }
  if (reason == nullptr) return;
  if (thread.process == thread.image) return give_up(thread.image, reason);
  // A vfork child goes alone.
  host_.recording().add_gap(fmt::format("a child of {} is not recorded: {}", describe_process(thread.image), reason));
  thread.image = 0;
}

void PtraceRecorder::on_new_task(Tracee tracee, TracedThread& thread) {
  const pid_t tid = tracee.event_message();
  const auto registers = tracee.registers();
  if (tid == 0 || !registers) return;
  TracedImage* image = threads_.image_of(thread);
  const uint64_t flags = image != nullptr ? clone_flags(image->memory(), *registers)
                                          : clone_flags(ProcessMemory(tracee.tid()), *registers);
  TracedThread child{.process = (flags & CLONE_THREAD) != 0 ? thread.process : tid};
  confinements_[child.process] = confinements_[thread.process];
  if (std::exchange(thread.awaits_exec, false)) {
    child.awaits_exec = true;
    child.comes_from_shim = thread.comes_from_shim;
  } else if ((flags & CLONE_VM) != 0) {
    child.image = thread.image;
  } else if (image != nullptr) {
    try {
      threads_.images().try_emplace(tid, *image, tid);
      child.image = tid;
    } catch (const Error& error) {
      host_.recording().add_gap(fmt::format("process {} is not recorded: {}", tid, error.what()));
    }
  }
  threads_.add(tid, child);
}

void PtraceRecorder::hand_over_to_shim(Tracee tracee) {
  const ring::CallSet forbidden = confinements_[tracee.tid()].forbidden_to_shim;
  if (const auto call = ring::first_needed_call(forbidden, ring::Need::to_record_program)) throw Error(describe(call));
  if (access((proc_path(tracee.tid(), "root") + shim_path_).c_str(), R_OK) != 0 ||
      !add_shim_to_environment(tracee, shim_path_, host_.shim_listener().rendezvous(), forbidden)) {
    throw Error(fmt::format("it {}", ring::describe(ring::Obstacle::shim_unreadable)));
  }
}

void PtraceRecorder::begin_static_program(Tracee tracee, TracedThread& thread) {
  const pid_t pid = tracee.tid();
  const Confinement& confinement = confinements_[pid];
  if (const char* call = confinement.fatal_stub_call) {
    throw Error(fmt::format("a seccomp filter forbids {}, which recording a static program needs", call));
  }
  const bool comes_from_shim = std::exchange(thread.comes_from_shim, false);
  if (comes_from_shim && !survives_stub_calls(tracee)) {
    throw Error("it is static, and a seccomp filter might kill it for the calls that load mprofiler's library");
  }
  try {
    const ring::CallSet forbidden = confinement.forbidden_to_shim;
    if (const auto call = ring::first_needed_call(forbidden, ring::Need::to_follow_exec)) throw Error(describe(call));
    load_shim_into_static_program(tracee, shim_path_);
  } catch (const Error& error) {
    if (!kCanEnterRunningCode) {
      throw Error(fmt::format("{}, and the ptrace back end has not been ported to " MPROFILER_PROCESSOR, error.what()));
    }
    add_image(pid, tracee, logformat::Process::Origin::exec, error.what());
    thread.image = pid;
    return;
  }
  if (!comes_from_shim) hand_over_to_shim(tracee);
}

void PtraceRecorder::begin_program(Tracee tracee, TracedThread& thread) {
  const pid_t pid = tracee.tid();
  const bool is_launch = pid == launched_;
  if (is_launch) launched_ = 0;
  if (threads_.is_releasing_all()) return;
  const std::string file = proc_path(pid, "exe");
  try {
    const ring::Obstacle obstacle = preload_obstacle(file);
    if (needs_ptrace(open_for_reading(file), obstacle)) {
      begin_static_program(tracee, thread);
    } else if (!thread.comes_from_shim) {
      hand_over_to_shim(tracee);
    }
  } catch (const Error& error) {
    if (is_launch) {
      launch_failure_ = error.what();
      threads_.abandon(pid);
    } else if (is_alive(pid)) {
      host_.recording().add_gap(fmt::format("{} is not recorded: {}", read_link(file), error.what()));
    }
  }
}

}  // namespace mprofiler::tracer
