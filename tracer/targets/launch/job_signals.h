// mprofiler stands between a shell and its job. This keeps signals and job control as they would be without it.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

namespace mprofiler::tracer {

class JobSignals {
 public:
  // Passes a signal that was meant for the job on to `child`, unless the child got it too.
  void pass_on(const signalfd_siginfo& signal, pid_t child);

  void child_stopped(int signal);
  void child_continued() { is_child_stopped_ = false; }

 private:
  void stop_if_job_has();

  int requested_stop_ = 0;
  bool is_child_stopped_ = false;
};

}  // namespace mprofiler::tracer
