// Abstract unix sockets, which leave nothing behind, with one message per connection.
#pragma once

#include <sys/socket.h>

#include <list>
#include <optional>
#include <string>

#include "tracer/os/event_loop.h"

namespace mprofiler::tracer {

// Empty, with errno set, if nobody listens there.
Descriptor connect_abstract(const std::string& name);
ucred peer_of(const Descriptor& connection);

// A socket for MessageSocket belongs to the network namespace that it was made in.
constexpr int kListenerType = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;

// Any user can connect, so a connection that stays silent costs nothing and only so many are kept.
class MessageSocket {
 public:
  using Handler = std::function<void(const Descriptor& connection, std::string_view message)>;

  // Throws Error.
  MessageSocket(EventLoop& loop, const std::string& name, Handler handler,
                Descriptor unbound = Descriptor(socket(AF_UNIX, kListenerType, 0)));

  // Handles what has arrived, without waiting.
  void poll();

 private:
  struct Connection {
    Descriptor socket;
    std::optional<EventLoop::Watch> watch;
  };

  Descriptor accept_caller();
  bool try_to_read(const Descriptor& connection);

  EventLoop& loop_;
  Handler handler_;
  Descriptor listener_, spare_;
  EventLoop::Watch watch_;
  std::list<Connection> silent_;
};

}  // namespace mprofiler::tracer
