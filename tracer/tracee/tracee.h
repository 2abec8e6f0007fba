// The ptrace requests for one thread. They must all come from the tracer's thread that seized it. A thread can be
// killed at any time, and then they fail quietly.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "logformat/support/error.h"
#include "tracer/arch/arch.h"

namespace mprofiler::tracer {

// Why ptrace or /proc refused with `error_number`, and what to do about it.
Error refusal(pid_t id, int error_number);
// The same for a file of /proc, to which another tracer is no obstacle.
Error denial(pid_t id, int error_number);

// What waitpid said of a tracee.
struct Stop {
  enum class Kind { ended, system_call, signal, interrupt, job_control, new_task, exec };

  explicit Stop(int status);

  Kind kind;
  int signal = 0;  // to deliver when it goes on
};

// Called again and again while a tracee is awaited. It sleeps briefly, and returns false to give up.
using Idle = std::function<bool()>;

// An Idle that does nothing else, and gives up after that long.
Idle idle_for(uint64_t nanoseconds);

class Tracee {
 public:
  enum class Follows { nothing, new_tasks };

  explicit Tracee(pid_t tid) : tid_(tid) {}

  pid_t tid() const { return tid_; }

  // The thread runs on. False, with errno set, on failure.
  bool seize(Follows follows) const;
  void interrupt() const;
  // Empty if `idle` gave up.
  std::optional<Stop> wait(const Idle& idle) const;
  // The stop that it is in, if any. Unlike wait, this leaves a signal with the thread, even if the tracer dies.
  std::optional<Stop> peek() const;

  // The rest need it stopped.
  void run_to_system_call(int signal = 0) const;
  void run(int signal = 0) const;
  // Leaves it stopped by job control, as it would be without a tracer.
  void stay_stopped() const;
  void detach(int signal = 0) const;

  std::optional<Registers> registers() const;
  bool set_registers(const Registers& registers) const;
  std::optional<uint64_t> signal_mask() const;
  void set_signal_mask(uint64_t mask) const;
  // The new task, or after an exec the id that the thread had before.
  pid_t event_message() const;
  double first_floating_argument() const;
  bool is_entering_system_call() const;
  // Hides the stop from a system call that it has cut short. Only on the way to signal delivery or a detach.
  void restart_interrupted_call() const;

 private:
  pid_t tid_;
};

}  // namespace mprofiler::tracer
