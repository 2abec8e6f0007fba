#include "tracer/session/marks.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "logformat/ring/ring_records.h"
#include "logformat/support/error.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

// A request is the pid and then the name. The answer is one of these.
constexpr char kMarkSet = 'y', kNotRecorded = 'n', kNotPermitted = 'p';

std::string mark_socket_name(pid_t root) { return fmt::format("mprofiler-marks-{}", root); }

// False if no mprofiler listens for `root`, or if that one does not record `pid`.
bool ask_for_mark(pid_t root, pid_t pid, const std::string& name) {
  const Descriptor connection = connect_abstract(mark_socket_name(root));
  if (!connection) return false;
  const timeval patience{.tv_sec = 30};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const std::string request =
      std::string(reinterpret_cast<const char*>(&pid), sizeof pid) + name.substr(0, ring::kMaxTextBytes);
  char answer = 0;
  if (send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0 ||
      recv(connection.get(), &answer, 1, 0) != 1) {
    throw Error(fmt::format("the mprofiler that records process {} does not answer", pid));
  }
  if (answer == kNotPermitted) throw Error(fmt::format("process {} is recorded by another user", pid));
  return answer == kMarkSet;
}

}  // namespace

std::unique_ptr<MessageSocket> listen_for_marks(EventLoop& loop, pid_t root,
                                                std::function<bool(pid_t, const std::string&)> set_mark) {
  return std::make_unique<MessageSocket>(
      loop, mark_socket_name(root),
      [set_mark = std::move(set_mark)](const Descriptor& connection, std::string_view request) {
        const uid_t user = peer_of(connection).uid;
        char answer = kNotPermitted;
        if ((user == geteuid() || user == 0) && request.size() >= sizeof(pid_t)) {
          pid_t pid = 0;
          std::memcpy(&pid, request.data(), sizeof pid);
          answer = set_mark(pid, std::string(request.substr(sizeof pid))) ? kMarkSet : kNotRecorded;
        }
        send(connection.get(), &answer, 1, MSG_NOSIGNAL);
      });
}

void request_mark(pid_t pid, const std::string& name) {
  if (access(proc_path(pid, "stat").c_str(), F_OK) != 0) throw Error(fmt::format("there is no process {}", pid));
  // mprofiler adopts orphans, so it is an ancestor of all that it launched.
  for (pid_t root = pid; root > 0; root = parent_of(root)) {
    if (ask_for_mark(root, pid, name)) return;
  }
  // It may be an mprofiler whose command has ended and left a daemon.
  for (const pid_t child : children_of_thread(pid, pid)) {
    if (ask_for_mark(pid, child, name)) return;
  }
  throw Error(fmt::format("process {} is not being recorded; start it under mprofiler, or attach first", pid));
}

}  // namespace mprofiler::tracer
