#include "tracer/targets/shim_listener.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include <cstring>

#include "logformat/ring/preload_obstacle.h"
#include "tracer/os/process_tree.h"
#include "tracer/sources/rings/failed_call.h"
#include "tracer/targets/inherited_filters.h"

namespace mprofiler::tracer {
namespace {

ring::Rendezvous make_rendezvous() {
  ring::Rendezvous rendezvous{};
  auto* const bytes = reinterpret_cast<unsigned char*>(&rendezvous);
  if (getrandom(bytes, sizeof rendezvous, 0) != sizeof rendezvous) throw_errno("cannot get random bytes");
  for (size_t index = 0; index < sizeof rendezvous; ++index) bytes[index] = "0123456789abcdef"[bytes[index] % 16];
  rendezvous.is_tracer_filtered = is_under_seccomp() ? '1' : '0';
  return rendezvous;
}

// In constant time.
bool knows_secret(const ring::Hello& hello, const ring::Rendezvous& rendezvous) {
  int difference = 0;
  for (size_t index = 0; index < sizeof hello.shim_secret; ++index) {
    difference |= hello.shim_secret[index] ^ rendezvous.shim_secret[index];
  }
  return difference == 0;
}

void send_with_files(const Descriptor& connection, iovec bytes, const std::array<int, 2>& files) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof files)] = {};
  msghdr message{.msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof files);
  std::memcpy(CMSG_DATA(header), files.data(), sizeof files);
  sendmsg(connection.get(), &message, MSG_NOSIGNAL);
}

}  // namespace

ShimListener::ShimListener(EventLoop& loop, Recording& recording, ProcessTable& processes)
    : loop_(loop),
      recording_(recording),
      processes_(processes),
      rendezvous_(make_rendezvous()),
      doorbell_watch_(loop, page_.doorbell(), [this] {
        eventfd_t rings = 0;
        eventfd_read(page_.doorbell().get(), &rings);
      }) {
  add_socket(Descriptor(socket(AF_UNIX, kListenerType, 0)));
}

void ShimListener::add_socket(Descriptor unbound) {
  sockets_.emplace_back(
      loop_, std::string(rendezvous_.socket_name, sizeof rendezvous_.socket_name),
      [this](const Descriptor& connection, std::string_view message) { greet(connection, message); },
      std::move(unbound));
}

void ShimListener::greet(const Descriptor& connection, std::string_view message) {
  ring::Hello hello{};
  std::memcpy(&hello, message.data(), std::min(message.size(), sizeof hello));
  if (!knows_secret(hello, rendezvous_)) return;
  const pid_t pid = peer_of(connection).pid;
  try {
    if (message.size() != sizeof hello || hello.version != ring::kProtocolVersion) {
      throw Error("it has already loaded the recording library of another mprofiler release");
    }
    if (hello.greeting == ring::Greeting::unreachable) {
      report_unreachable(pid, hello);
    } else if (hello.greeting == ring::Greeting::static_exec || hello.greeting == ring::Greeting::exec_returned) {
      follow_static_exec(pid, hello);
    } else if (!is_closed_) {
      if (!page_.shows_tracer_death()) {
        throw Error("recording needs set_robust_list, which fails here; without it, a program could wait for ever");
      }
      const Descriptor& memory = processes_.add_preloaded(pid, hello);
      send_with_files(connection, {rendezvous_.tracer_secret, sizeof rendezvous_.tracer_secret},
                      {memory.get(), page_.memory().get()});
    }
  } catch (const Error& error) {
    recording_.add_gap(fmt::format("process {} is not recorded: {}", pid, error.what()));
  }
}

void ShimListener::report_unreachable(pid_t pid, const ring::Hello& hello) {
  const auto obstacle = static_cast<ring::Obstacle>(hello.obstacle);
  // Every exec greets, to find out whether it still can.
  if (obstacle == ring::Obstacle::none) return;
  // We have turned it away ourselves, and have said why.
  if (obstacle == ring::Obstacle::cannot_share_memory && !processes_.has_recorded(pid)) return;
  const std::string path(hello.path, strnlen(hello.path, sizeof hello.path));
  const std::string reason = obstacle == ring::Obstacle::failed_call ? describe(hello.failed_call)
                                                                     : fmt::format("it {}", ring::describe(obstacle));
  recording_.add_gap(fmt::format("{} is not recorded: {}", path.empty() ? describe_process(pid) : path, reason));
}

void ShimListener::follow_static_exec(pid_t pid, const ring::Hello& hello) {
  if (is_closed_ || !exec_handler_) return;
  try {
    exec_handler_(pid, thread_with_own_id(pid, static_cast<pid_t>(hello.thread)), hello);
  } catch (const Error& error) {
    recording_.add_gap(
        fmt::format("{} is not recorded: it is statically linked, and the process that starts it cannot be traced: {}",
                    std::string_view(hello.path, strnlen(hello.path, sizeof hello.path)), error.what()));
  }
}

void ShimListener::close() {
  if (std::exchange(is_closed_, true)) return;
  if (const uint32_t lost = page_.lost_children()) {
    const ring::FailedCall cause = page_.lost_child_cause();
    recording_.add_gap(fmt::format("{} child processes could not connect to mprofiler, and are not recorded{}", lost,
                                   cause ? ": " + describe(cause) : ""));
  }
  page_.stop_targets();
  for (MessageSocket& socket : sockets_) socket.poll();
  sockets_.clear();
}

}  // namespace mprofiler::tracer
