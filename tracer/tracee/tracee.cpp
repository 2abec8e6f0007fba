#include "tracer/tracee/tracee.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fmt/core.h>

#include <system_error>

#include "logformat/support/file.h"
#include "logformat/support/text.h"
#include "tracer/os/clock.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

namespace {

std::string why_not_permitted(pid_t id) {
  const std::string scope(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  const auto user = status_number(id, "Uid");
  if (scope == "3") return "Yama's ptrace_scope is 3, which forbids it until the next boot; launch it under mprofiler";
  if (geteuid() == 0) return "attaching needs CAP_SYS_PTRACE; start the container with --cap-add=SYS_PTRACE";
  if (user != getuid()) return "it belongs to another user; run with sudo, or with CAP_SYS_PTRACE";
  if (scope != "0") {
    return fmt::format(
        "Yama's ptrace_scope is {}; run with sudo or CAP_SYS_PTRACE, or set kernel.yama.ptrace_scope=0 with sysctl",
        scope);
  }
  return "it is setuid, has more capabilities or is not dumpable; run with sudo, or with CAP_SYS_PTRACE";
}

}  // namespace

Error refusal(pid_t id, int error_number) {
  const pid_t tracer = error_number != ESRCH && is_alive(id) ? tracer_of(id) : 0;
  if (tracer == 0) return denial(id, error_number);
  return Error(fmt::format("it is already traced by {}; detach that first", describe_process(tracer)));
}

Error denial(pid_t id, int error_number) {
  if (error_number == ESRCH || error_number == ENOENT || !is_alive(id)) return Error("it has ended");
  if (error_number == EPERM || error_number == EACCES) return Error("not permitted: " + why_not_permitted(id));
  return Error(std::generic_category().message(error_number));
}

Stop::Stop(int status) {
  const int event = status >> 16;
  if (!WIFSTOPPED(status)) {
    kind = Kind::ended;
  } else if (WSTOPSIG(status) == (SIGTRAP | 0x80)) {
    kind = Kind::system_call;
  } else if (event == PTRACE_EVENT_STOP) {
    kind = WSTOPSIG(status) == SIGTRAP ? Kind::interrupt : Kind::job_control;
  } else if (event != 0) {
    kind = event == PTRACE_EVENT_EXEC ? Kind::exec : Kind::new_task;
  } else {
    kind = Kind::signal;
    signal = WSTOPSIG(status);
  }
}

Idle idle_for(uint64_t nanoseconds) {
  return [deadline = monotonic_nanoseconds() + nanoseconds] {
    usleep(20);
    return monotonic_nanoseconds() < deadline;
  };
}

bool Tracee::seize(Follows follows) const {
  long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
  if (follows == Follows::new_tasks) options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  return ptrace(PTRACE_SEIZE, tid_, nullptr, options) == 0;
}

void Tracee::interrupt() const { ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr); }

std::optional<Stop> Tracee::wait(const Idle& idle) const {
  do {
    // The end of a child of ours is left for whoever wants its exit status.
    siginfo_t news{};
    if (waitid(P_PID, tid_, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return Stop(0);
    if (news.si_pid != 0 && news.si_code != CLD_TRAPPED) return Stop(0);
    int status = 0;
    if (news.si_pid != 0 && waitpid(tid_, &status, WNOHANG | __WALL) == tid_) return Stop(status);
  } while (idle());
  return std::nullopt;
}

std::optional<Stop> Tracee::peek() const {
  siginfo_t news{};
  if (waitid(P_PID, tid_, &news, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return Stop(0);
  if (news.si_pid == 0) return std::nullopt;
  return Stop(news.si_code == CLD_TRAPPED ? W_STOPCODE(news.si_status) : 0);
}

void Tracee::run_to_system_call(int signal) const { ptrace(PTRACE_SYSCALL, tid_, nullptr, long{signal}); }

void Tracee::run(int signal) const { ptrace(PTRACE_CONT, tid_, nullptr, long{signal}); }

void Tracee::stay_stopped() const { ptrace(PTRACE_LISTEN, tid_, nullptr, nullptr); }

void Tracee::detach(int signal) const { ptrace(PTRACE_DETACH, tid_, nullptr, long{signal}); }

std::optional<Registers> Tracee::registers() const { return Registers::read(tid_); }

bool Tracee::set_registers(const Registers& registers) const { return registers.write(tid_); }

std::optional<uint64_t> Tracee::signal_mask() const {
  uint64_t mask = 0;
  return ptrace(PTRACE_GETSIGMASK, tid_, sizeof mask, &mask) == 0 ? std::optional(mask) : std::nullopt;
}

void Tracee::set_signal_mask(uint64_t mask) const { ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask, &mask); }

pid_t Tracee::event_message() const {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &message);
  return static_cast<pid_t>(message);
}

double Tracee::first_floating_argument() const {
  FloatingRegisters registers;
  iovec place{&registers.raw, sizeof registers.raw};
  ptrace(PTRACE_GETREGSET, tid_, NT_PRFPREG, &place);
  return registers.first_argument();
}

bool Tracee::is_entering_system_call() const {
  constexpr pid_t kEntryMessage = 1;
  return event_message() == kEntryMessage;
}

void Tracee::restart_interrupted_call() const {
  if (auto current = registers(); current && current->restart_if_interrupted(tid_, nullptr)) set_registers(*current);
}

}  // namespace mprofiler::tracer
