#include "tracer/inspect/process/sleeping_thread.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>

#include "tracer/arch/arch.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

std::optional<uint64_t> context_switches(pid_t pid, pid_t tid) {
  const std::string status = read_task(pid, tid, "status");
  const auto voluntary = keyed_number(status, "voluntary_ctxt_switches");
  if (!voluntary) return std::nullopt;
  return *voluntary + keyed_number(status, "nonvoluntary_ctxt_switches").value_or(0);
}

// The kernel answers only once the thread has left the CPU, and so has counted that switch.
std::optional<SystemCallState> call_of_sleeper(pid_t pid, pid_t tid) {
  return parse_system_call_state(read_task(pid, tid, "syscall"));
}

}  // namespace

std::optional<SleepingThread> SleepingThread::look_at(pid_t pid, pid_t tid) {
  const auto switches = context_switches(pid, tid);
  const auto call = call_of_sleeper(pid, tid);
  if (!switches || !call) return std::nullopt;
  SleepingThread thread;
  thread.pid_ = pid;
  thread.tid_ = tid;
  thread.switches_ = *switches;
  thread.call_ = *call;
  return thread;
}

bool SleepingThread::has_run_since() const {
  return !call_of_sleeper(pid_, tid_) || context_switches(pid_, tid_) != switches_;
}

SleepingThread::Harm SleepingThread::harm_of_stop() const {
  switch (call_.number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_recvmmsg:
    case SYS_close:  // of a socket that lingers
      return Harm::short_count;
    case SYS_recvfrom:
      return (call_.arguments[3] & MSG_WAITALL) != 0 ? Harm::short_count : Harm::restart;
    case SYS_recvmsg:
      return (call_.arguments[2] & MSG_WAITALL) != 0 ? Harm::short_count : Harm::restart;
    case SYS_read:  // these five, on a socket with a timeout
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
      return Harm::restart;
    default:
      return Harm::none;
  }
}

std::optional<ThreadState> program_thread_state(pid_t pid, pid_t tid) {
  constexpr unsigned kFlagsField = 9;
  // The flags of io_uring's and vhost's workers, from linux/sched.h.
  constexpr uint64_t kWorkers = 0x10 | 0x4000;
  auto state = read_thread_state(pid, tid);
  if (!state || state->has_ended() || (state->field(kFlagsField).value_or(0) & kWorkers) != 0) return std::nullopt;
  return state;
}

std::optional<uint64_t> turns_on_cpu(pid_t pid, pid_t tid) {
  uint64_t running = 0, waiting = 0, turns = 0;
  std::istringstream(read_task(pid, tid, "schedstat")) >> running >> waiting >> turns;
  return turns != 0 ? std::optional(turns) : std::nullopt;
}

uint64_t thread_pointer_from_outside(pid_t tid, const Memory& memory) {
  const uint64_t list = address_in_descriptor(tid).value_or(0);
  return list != 0 ? descriptor_around(memory, list) : 0;
}

}  // namespace mprofiler::tracer
