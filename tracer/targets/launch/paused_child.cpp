#include "tracer/targets/launch/paused_child.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tracer/os/process_tree.h"
#include "tracer/targets/launch/find_program.h"

namespace mprofiler::tracer {

PausedChild::PausedChild(const std::string& program, const std::vector<std::string>& command,
                         const std::vector<std::string>& environment, const InheritedState& inherited)
    : name_(command.front()), program_(program) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("cannot create a socket pair");
  channel_ = Descriptor(ends[0]);
  const Descriptor child_end(ends[1]);
  const std::vector<char*> arguments = exec_list(command);
  const std::vector<char*> variables = exec_list(environment);

  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot fork");
  if (pid_ > 0) return;
  // The parent has threads, so only async-signal-safe calls follow.
  close(channel_.get());
  char go = 0;
  if (read(child_end.get(), &go, 1) != 1) _exit(kTracerFailed);
  inherited.restore();
  execvpe(program.c_str(), arguments.data(), variables.data());
  const int error = errno;
  send(child_end.get(), &error, sizeof error, MSG_NOSIGNAL);
  _exit(kCannotRun);
}

void PausedChild::release(const std::function<void()>& while_waiting) {
  int error = 0;
  send(channel_.get(), "g", 1, MSG_NOSIGNAL);
  for (pollfd answer{.fd = channel_.get(), .events = POLLIN}; poll(&answer, 1, 10) == 0;) while_waiting();
  if (read(channel_.get(), &error, sizeof error) == sizeof error) throw LaunchError(name_, error, program_);
}

}  // namespace mprofiler::tracer
