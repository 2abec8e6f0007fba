#include "tracer/targets/attach/injector.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "logformat/ring/attach_entry.h"
#include "logformat/support/units.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/attach/examine.h"
#include "tracer/targets/attach/load_shim.h"
#include "tracer/targets/ptrace/seccomp_check.h"

namespace mprofiler::tracer {
namespace {

// A seized thread, which is let go of in whatever state it is.
class Seizure {
 public:
  explicit Seizure(Tracee tracee) : tracee_(tracee) {}
  Seizure(const Seizure&) = delete;

  ~Seizure() {
    if (!tracee_.registers()) {
      tracee_.interrupt();
      // If it does not stop, the attach fails, and mprofiler's exit lets go of it.
      const auto stop = tracee_.wait(idle_for(200'000'000));
      signal_ = stop ? stop->signal : 0;
      if (stop && stop->kind == Stop::Kind::ended) waitpid(tracee_.tid(), nullptr, WNOHANG | __WALL);
    }
    tracee_.detach(signal_);
  }

  std::optional<Stop> stop(const Idle& idle) {
    tracee_.interrupt();
    const auto stop = tracee_.wait(idle);
    if (!stop) return stop;
    signal_ = stop->signal;
    tracee_.restart_interrupted_call();
    return stop;
  }

 private:
  Tracee tracee_;
  int signal_ = 0;
};

// Stopping a thread in one of these can make it return early, with part of the work done.
bool is_in_transfer(pid_t tid) {
  const SystemCallState call = parse_system_call_state(read_proc(tid, "syscall")).value_or(SystemCallState());
  const long number = call.number;
  if (number == SYS_recvfrom || number == SYS_recvmsg) {
    return (call.arguments[number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL) != 0;
  }
  return number == SYS_write || number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg ||
         number == SYS_sendfile || number == SYS_splice;
}

// Abstract sockets belong to a network namespace. The process makes one and we take it over, which unlike setns needs
// no more right than ptrace does.
Descriptor make_socket_in(pid_t pid, BorrowedThread& thread) {
  const long theirs = thread.open_descriptor(SYS_socket, {AF_UNIX, kListenerType});
  errno = static_cast<int>(-theirs);
  if (theirs < 0) throw_errno("it cannot create a socket");
  Descriptor ours(static_cast<int>(syscall(SYS_pidfd_getfd, open_process(pid).get(), theirs, 0)));
  if (!ours) throw_errno("cannot listen in its network namespace");
  return ours;
}

}  // namespace

// A thread that runs, or waits for a CPU or for mprofiler, is not stuck. The time limit counts from when it last did.
Idle Injector::idle_until_stuck(pid_t tid) {
  constexpr uint64_t kLongestSpin = 60'000'000'000;
  const uint64_t start = monotonic_nanoseconds();
  return [this, tid, start, last_active = start]() mutable {
    // The shim's greeting is answered there, and a stop wakes it with SIGCHLD.
    host_.run_once(1);
    const uint64_t now = monotonic_nanoseconds();
    const char state = state_of(tid);
    if ((state == 'R' || state == 't') && !is_cancelled_ && now - start < kLongestSpin) last_active = now;
    return now - last_active < options_.time_limit;
  };
}

void Injector::inject(pid_t pid) {
  constexpr uint64_t kLookAgainAfter = 50'000'000;
  const uint64_t start = monotonic_nanoseconds();
  const char* place = "in an uninterruptible wait";
  std::optional<SafePoints> process;
  uint64_t looked_at = 0;
  // On an overloaded machine, each try waits long for its thread to be scheduled.
  constexpr uint64_t kFairTries = 500, kOverloadFactor = 4;
  uint64_t tries = 0;
  bool has_seen_running = false;
  const auto time_limit = [&] {
    return options_.time_limit * (has_seen_running && tries < kFairTries ? kOverloadFactor : 1);
  };
  // Single-stepping would find a safe point sooner, but kills the process if the tracer dies meanwhile.
  for (uint64_t now = start, round = 0; now - start < time_limit(); now = monotonic_nanoseconds(), ++round) {
    const std::vector<pid_t> threads = live_threads_of(pid);
    if (threads.empty()) throw refusal(pid, ESRCH);
    if (!process || now - looked_at > kLookAgainAfter) {
      process.emplace(threads.front());
      looked_at = now;
    }
    bool is_any_running = false;
    for (const pid_t tid : threads) {
      if (is_cancelled_) throw Error("interrupted");
      const char state = state_of(tid);
      is_any_running |= state == 'R';
      if (state == 'T') place = "stopped";
      if (state == 'D' || state == 'T' || (now - start < options_.time_limit / 4 && is_in_transfer(tid))) continue;
      has_seen_running |= state == 'R';
      ++tries;
      place = try_thread(pid, tid, *process);
      if (place == nullptr) return;
    }
    // Uneven pauses, so as not to fall in step with a loop.
    usleep(is_any_running ? round * 37 % 200 : std::min<uint64_t>(100 * round, 20'000));
  }
  throw Error(
      fmt::format("no thread came to a safe point within {}; the last one tried was {}. Try again, with a longer "
                  "--attach-timeout, or "
                  "launch it under mprofiler",
                  format_duration(time_limit()), place));
}

const char* Injector::try_thread(pid_t pid, pid_t tid, const SafePoints& earlier) {
  const Tracee tracee(tid);
  if (!tracee.seize(Tracee::Follows::nothing)) {
    const int error = errno;
    if (!is_alive(tid)) return "ending";
    throw refusal(tid, error);
  }
  Seizure seizure(tracee);
  const auto stop = seizure.stop(idle_until_stuck(tid));
  if (!stop) throw Error(fmt::format("its thread {} is in an uninterruptible wait; try again later", tid));
  const auto registers = tracee.registers();
  if (!registers) return "ending";
  if (stop->kind != Stop::Kind::interrupt) return "taking a signal";
  if (const char* place = earlier.obvious_hazard(*registers)) return place;

  // It may have loaded libraries since, or run another program.
  const SafePoints process(tid);
  if (const char* place = process.hazard(tid, *registers)) return place;
  if (options_.checks_seccomp) check_seccomp(tracee, SystemCallsOf::shim);
  start_shim(pid, tracee, process);
  return nullptr;
}

void Injector::start_shim(pid_t pid, Tracee tracee, const SafePoints& process) {
  const ProcessMemory& memory = process.memory();
  const MappedModule* libc = process.modules().glibc(memory);
  if (libc == nullptr) throw refusal(pid, ESRCH);
  BorrowedThread thread(tracee, memory, process.modules(), libc->find_export(memory, "__errno_location").start,
                        idle_until_stuck(tracee.tid()));
  const std::string network = read_link(proc_path(tracee.tid(), "ns/net"));
  if (network != read_link(proc_path(getpid(), "ns/net")) && !networks_.contains(network)) {
    host_.shim_listener().add_socket(make_socket_in(pid, thread));
    networks_.insert(network);
  }
  const uint64_t entry = load_shim(thread, tracee.tid(), memory, *libc);
  const uint64_t result =
      thread.call(entry, {thread.place(host_.shim_listener().rendezvous()), ring::kProtocolVersion});
  switch (static_cast<ring::AttachResult>(result)) {
    case ring::AttachResult::attached:
      return;
    case ring::AttachResult::other_release:
      throw Error(
          "it has already loaded the recording library of another mprofiler release; attach with that one, or restart "
          "the process");
    case ring::AttachResult::already_recorded:
      // It may be a child that a target of ours has just forked.
      if (host_.processes().has(pid)) return;
      throw Error(kAlreadyRecorded);
    default:
      throw Error(
          "the recording library in it could not connect to mprofiler; it may be out of file descriptors, or in a "
          "sandbox");
  }
}

}  // namespace mprofiler::tracer
