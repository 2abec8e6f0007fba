#include "tracer/os/inherited_state.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logformat/support/error.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {

InheritedState::InheritedState() {
  // A closed standard stream must not become the log. These close again on exec.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }

  for (const int file : open_descriptors(getpid())) {
    struct stat status {};
    if (file != STDERR_FILENO && fstat(file, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
      pipes_and_sockets_.push_back(file);
    }
  }

  // Each traced process takes four descriptors, and each module one.
  getrlimit(RLIMIT_NOFILE, &open_files_);
  const rlimit most{open_files_.rlim_max, open_files_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &most);

  // With SIGCHLD ignored, there would be no exit status to wait for.
  struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &on_child_);

  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
  sigprocmask(SIG_BLOCK, &blocked, &mask_);
  signals_ = Descriptor(signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw_errno("cannot create a signalfd");
}

void InheritedState::stop_with(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

void InheritedState::close_pipes_and_sockets() const {
  // The numbers stay taken, since some are those of standard streams.
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int file : pipes_and_sockets_) dup3(nothing.get(), file, O_CLOEXEC);
}

void InheritedState::restore() const {
  setrlimit(RLIMIT_NOFILE, &open_files_);
  sigaction(SIGCHLD, &on_child_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

}  // namespace mprofiler::tracer
