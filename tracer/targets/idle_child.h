// For tests: a forked child that sleeps until this is destroyed.
#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <stdexcept>

namespace mprofiler::tracer {

class IdleChild {
 public:
  // Returns once the child has run `prepare`.
  explicit IdleChild(const std::function<void()>& prepare = [] {}) {
    int ready[2];
    pid_ = pipe(ready) == 0 ? fork() : -1;
    if (pid_ < 0) throw std::runtime_error("cannot start a child");
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prepare();
      close(ready[1]);
      for (;;) pause();
    }
    close(ready[1]);
    for (char byte = 0; read(ready[0], &byte, 1) > 0;) continue;
    close(ready[0]);
  }
  IdleChild(const IdleChild&) = delete;
  ~IdleChild() {
    kill(pid_, SIGKILL);
    for (int status = 0; waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status);) continue;
  }

  pid_t pid() const { return pid_; }

  // Returns once the signal has stopped or killed it. It is not reaped.
  void stop_with(int signal) const {
    siginfo_t change{};
    kill(pid_, signal);
    waitid(P_PID, pid_, &change, WEXITED | WSTOPPED | WNOWAIT);
  }

 private:
  pid_t pid_ = 0;
};

}  // namespace mprofiler::tracer
