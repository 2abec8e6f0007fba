#include "tracer/os/message_socket.h"

#include <fcntl.h>
#include <sys/un.h>

#include <array>
#include <cstddef>

#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

// `operation` is bind or connect.
bool use_abstract_name(const Descriptor& file, const std::string& name,
                       int (*operation)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const socklen_t size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return file && operation(file.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

Descriptor listen_abstract(Descriptor file, const std::string& name) {
  if (!use_abstract_name(file, name, bind) || listen(file.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on the socket @" + name);
  }
  return file;
}

}  // namespace

Descriptor connect_abstract(const std::string& name) {
  Descriptor file(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  return use_abstract_name(file, name, connect) ? std::move(file) : Descriptor();
}

ucred peer_of(const Descriptor& connection) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

MessageSocket::MessageSocket(EventLoop& loop, const std::string& name, Handler handler, Descriptor unbound)
    : loop_(loop),
      handler_(std::move(handler)),
      listener_(listen_abstract(std::move(unbound), name)),
      spare_(fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0)),
      watch_(loop, listener_, [this] { poll(); }) {
  if (!spare_) throw_errno("cannot listen on the socket @" + name);
}

bool MessageSocket::try_to_read(const Descriptor& connection) {
  std::array<char, 8192> message;
  const ssize_t size = recv(connection.get(), message.data(), message.size(), 0);
  if (size > 0) handler_(connection, {message.data(), static_cast<size_t>(size)});
  return size >= 0 || errno != EAGAIN;
}

// A caller waits for its answer, so it must get in also when descriptors have run out.
Descriptor MessageSocket::accept_caller() {
  const auto accept = [this] {
    return Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  };
  if (!spare_) spare_ = Descriptor(fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0));
  if (Descriptor socket = accept(); socket || errno != EMFILE) return socket;
  spare_ = {};
  return accept();
}

void MessageSocket::poll() {
  constexpr size_t kMostSilent = 512, kMostAtOnce = 64;
  for (size_t accepted = 0; accepted < kMostAtOnce; ++accepted) {
    Descriptor socket = accept_caller();
    if (!socket) return;
    if (try_to_read(socket)) continue;
    if (silent_.size() == kMostSilent) {
      try_to_read(silent_.front().socket);
      silent_.pop_front();
    }
    const auto connection = silent_.emplace(silent_.end());
    connection->socket = std::move(socket);
    connection->watch.emplace(loop_, connection->socket, [this, connection] {
      if (try_to_read(connection->socket)) silent_.erase(connection);
    });
  }
}

}  // namespace mprofiler::tracer
