#include "tracer/sources/probes/helper_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "logformat/support/text.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {
namespace {

// The tracer has threads, so only async-signal-safe calls may follow its fork.
[[noreturn]] void become_helper(char* const* command, char* const* variables, int channel, int errors) {
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  dup2(channel, STDIN_FILENO);
  dup2(channel, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(command[0], command, variables);
  _exit(127);
}

}  // namespace

HelperProcess::HelperProcess(const std::vector<std::string>& command, std::vector<std::string> variables,
                             const Descriptor& cancel)
    : cancel_(cancel) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("cannot create a socket pair");
  channel_ = Descriptor(ends[0]);
  const Descriptor own_channel(ends[1]);
  if (pipe2(ends, O_CLOEXEC) != 0) throw_errno("cannot create a pipe");
  errors_ = Descriptor(ends[0]);
  const Descriptor own_errors(ends[1]);

  const size_t added = variables.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    bool is_replaced = false;
    for (size_t index = 0; index < added; ++index) is_replaced |= variables[index].starts_with(std::string(name) + '=');
    if (!is_replaced) variables.emplace_back(*entry);
  }
  const std::vector<char*> words = exec_list(command), environment = exec_list(variables);
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot fork");
  if (pid_ == 0) become_helper(words.data(), environment.data(), own_channel.get(), own_errors.get());
}

HelperProcess::~HelperProcess() {
  shutdown(channel_.get(), SHUT_WR);
  // It says so when it has cleaned up, since a child that it left behind can hold the channel open.
  while (pid_ > 0 && output_.find(kEndOfAnswer) == std::string::npos && receive()) {
  }
  stop();
}

bool HelperProcess::receive() {
  constexpr size_t kMostOutput = 1 << 20, kKeptErrors = 4096;
  pollfd ready[] = {{channel_.get(), POLLIN}, {errors_.get(), POLLIN}, {cancel_.get(), POLLIN}};
  if (poll(ready, std::size(ready), -1) < 0) return true;
  if (ready[2].revents != 0) return false;
  char buffer[16384];
  if (ready[1].revents != 0) {
    const ssize_t count = read(errors_.get(), buffer, sizeof buffer);
    if (count <= 0) errors_ = {};
    error_text_.append(buffer, std::max<ssize_t>(count, 0));
    error_text_.erase(0, error_text_.size() - std::min(error_text_.size(), kKeptErrors));
  }
  if (ready[0].revents == 0) return true;
  const ssize_t count = read(channel_.get(), buffer, sizeof buffer);
  output_.append(buffer, std::max<ssize_t>(count, 0));
  if (output_.size() > kMostOutput) error_text_ = "it printed more than 1 MiB at once";
  return count > 0 && output_.size() <= kMostOutput;
}

// Says how it ended.
std::string HelperProcess::stop() {
  if (pid_ < 0) return "";
  // The second is for a helper that has yet to make its group.
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  if (WIFEXITED(status)) return fmt::format("it ended with status {}", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGKILL ? "it was stopped" : fmt::format("it crashed ({})", strsignal(WTERMSIG(status)));
}

std::string HelperProcess::last_complaint() const {
  constexpr size_t kLongest = 300;
  const std::string_view text = trim(error_text_);
  return std::string(text.substr(text.rfind('\n') + 1, kLongest));
}

HelperProcess::Answer HelperProcess::ask() {
  error_text_.clear();
  send(channel_.get(), "\n", 1, MSG_NOSIGNAL);
  for (;;) {
    const size_t end = output_.find(kEndOfAnswer);
    if (const size_t line_end = output_.find('\n', end); line_end != std::string::npos) {
      Answer answer{output_.substr(0, end), std::atoi(&output_[end + kEndOfAnswer.size()]), last_complaint()};
      output_.erase(0, line_end + 1);
      return answer;
    }
    if (receive()) continue;
    const std::string ending = stop(), complaint = last_complaint();
    throw ProbeEnded(complaint.empty() ? ending : fmt::format("{}: {}", ending, complaint));
  }
}

}  // namespace mprofiler::tracer
