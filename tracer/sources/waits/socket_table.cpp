#include "tracer/sources/waits/socket_table.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>

#include <cstring>
#include <functional>

namespace mprofiler::tracer {
namespace {

constexpr uint32_t kAllSocketStates = ~0U, kNoCookie = ~0U;
constexpr uint32_t kTimeWaitState = 1 << 6;

template <class Request>
void ask_sock_diag(const Request& request, bool lists, const std::function<void(std::string_view)>& visit) {
  const Descriptor link(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  const auto flags = static_cast<uint16_t>(NLM_F_REQUEST | (lists ? NLM_F_DUMP : 0));
  const struct {
    nlmsghdr header;
    Request body;
  } message{{sizeof message, SOCK_DIAG_BY_FAMILY, flags, 0, 0}, request};
  if (!link || send(link.get(), &message, sizeof message, 0) < 0) return;
  // The kernel queues each part of its answer before the call that asks for it returns.
  alignas(nlmsghdr) char buffer[32768];
  for (ssize_t size = 0; (size = recv(link.get(), buffer, sizeof buffer, MSG_DONTWAIT)) > 0;) {
    for (auto* header = reinterpret_cast<nlmsghdr*>(buffer); NLMSG_OK(header, size);
         header = NLMSG_NEXT(header, size)) {
      if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      visit({static_cast<const char*>(NLMSG_DATA(header)), header->nlmsg_len - NLMSG_HDRLEN});
    }
  }
}

wait_file inet_socket_of(std::string_view answer, uint8_t protocol) {
  inet_diag_msg message{};
  std::memcpy(&message, answer.data(), std::min(answer.size(), sizeof message));
  wait_file file{.inode = message.idiag_inode,
                 .local_port = ntohs(message.id.idiag_sport),
                 .remote_port = ntohs(message.id.idiag_dport),
                 .type = WAIT_FILE_INET,
                 .protocol = protocol,
                 .is_ipv6 = message.idiag_family == AF_INET6};
  std::memcpy(file.local, message.id.idiag_src, file.is_ipv6 ? 16 : 4);
  std::memcpy(file.remote, message.id.idiag_dst, file.is_ipv6 ? 16 : 4);
  unmap_ipv4(file);
  return file;
}

// An abstract name starts with a zero byte, and is shown with "@" as ss shows it.
std::string unix_name_of(std::string_view path) {
  if (path.starts_with('\0')) return "@" + std::string(path.substr(1));
  return std::string(path.substr(0, path.find('\0')));
}

template <class... Parts>
std::string bytes_of(const Parts&... parts) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
  return bytes;
}

}  // namespace

void unmap_ipv4(wait_file& socket) {
  constexpr uint8_t kMappedPrefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (socket.is_ipv6 == 0 || std::memcmp(socket.local, kMappedPrefix, sizeof kMappedPrefix) != 0) return;
  socket.is_ipv6 = 0;
  for (uint8_t* address : {socket.local, socket.remote}) {
    std::memcpy(address, address + sizeof kMappedPrefix, 4);
    std::memset(address + 4, 0, sizeof kMappedPrefix);
  }
}

wait_file other_end_of(const wait_file& file) {
  wait_file other = file;
  other.is_writer = file.is_writer == 0;
  if (file.type == WAIT_FILE_PIPE) return other;
  std::swap(other.inode, other.peer_inode);
  std::swap(other.local, other.remote);
  std::swap(other.local_port, other.remote_port);
  return other;
}

bool stays_on_machine(const wait_file& socket) {
  return std::memcmp(socket.local, socket.remote, sizeof socket.local) == 0 ||
         (socket.is_ipv6 == 0 && socket.remote[0] == IN_LOOPBACKNET);
}

std::string channel_key(const wait_file& file) {
  switch (file.type) {
    case WAIT_FILE_PIPE:
      return bytes_of(file.type, file.device, file.inode);
    case WAIT_FILE_INET:
      return bytes_of(file.type, file.protocol, file.is_ipv6, file.local, file.remote, file.local_port,
                      file.remote_port);
    case WAIT_FILE_UNIX:
    case WAIT_FILE_SOCKET:
      return bytes_of(file.type, file.inode);
    default:
      return "";
  }
}

std::string endpoint_text(const uint8_t* address, bool is_ipv6, uint16_t port) {
  if (port == 0) return "";
  char text[INET6_ADDRSTRLEN] = "";
  inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, address, text, sizeof text);
  return is_ipv6 ? fmt::format("[{}]:{}", text, port) : fmt::format("{}:{}", text, port);
}

UnixConnection find_unix_socket(uint64_t inode) {
  const unix_diag_req request{.sdiag_family = AF_UNIX,
                              .udiag_states = kAllSocketStates,
                              .udiag_ino = static_cast<uint32_t>(inode),
                              .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                              .udiag_cookie = {kNoCookie, kNoCookie}};
  UnixConnection found;
  ask_sock_diag(request, false, [&](std::string_view answer) {
    auto size = static_cast<ssize_t>(answer.size()) - static_cast<ssize_t>(sizeof(unix_diag_msg));
    for (const auto* attribute = reinterpret_cast<const rtattr*>(answer.data() + sizeof(unix_diag_msg));
         RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size)) {
      const std::string_view value(static_cast<const char*>(RTA_DATA(attribute)), RTA_PAYLOAD(attribute));
      if (attribute->rta_type == UNIX_DIAG_PEER) std::memcpy(&found.peer_inode, value.data(), sizeof(uint32_t));
      if (attribute->rta_type == UNIX_DIAG_NAME) found.local = unix_name_of(value);
    }
  });
  return found;
}

void UnixSockets::remember(const wait_unix_event& event) {
  constexpr size_t kMostRemembered = 100'000;
  if (reported_.size() >= kMostRemembered) reported_.clear();
  const std::string own = unix_name_of({event.own.path, event.own.path_bytes});
  const std::string peer = unix_name_of({event.peer.path, event.peer.path_bytes});
  reported_[event.own.inode] = {.peer_inode = event.peer.inode, .local = own, .remote = peer};
  // A thread that polls several files is known to wait on a socket only from the call of its waker, at the other end.
  if (event.peer.inode != 0) {
    reported_.try_emplace(event.peer.inode,
                          UnixConnection{.peer_inode = event.own.inode, .local = peer, .remote = own});
  }
}

UnixConnection UnixSockets::find(const wait_file& socket) const {
  const auto reported = reported_.find(socket.inode);
  const bool is_reported = reported != reported_.end();
  UnixConnection connection = is_reported ? reported->second : find_unix_socket(socket.inode);
  if (socket.peer_inode != 0) connection.peer_inode = socket.peer_inode;
  if (!is_reported && connection.peer_inode != 0) connection.remote = find_unix_socket(connection.peer_inode).local;
  return connection;
}

uint64_t inode_of_other_end(const wait_file& socket) {
  if (socket.remote_port == 0) return 0;
  const wait_file other = other_end_of(socket);
  // For UDP, the kernel takes the source and destination the other way round.
  const wait_file& asked = socket.protocol == IPPROTO_UDP ? socket : other;
  inet_diag_req_v2 request{.sdiag_family = static_cast<uint8_t>(socket.is_ipv6 != 0 ? AF_INET6 : AF_INET),
                           .sdiag_protocol = socket.protocol,
                           .idiag_states = kAllSocketStates,
                           .id = {.idiag_sport = htons(asked.local_port),
                                  .idiag_dport = htons(asked.remote_port),
                                  .idiag_cookie = {kNoCookie, kNoCookie}}};
  std::memcpy(request.id.idiag_src, asked.local, sizeof asked.local);
  std::memcpy(request.id.idiag_dst, asked.remote, sizeof asked.remote);
  const bool is_local = stays_on_machine(socket);
  uint64_t inode = 0;
  ask_sock_diag(request, false, [&](std::string_view answer) {
    // The answer can also be a socket that merely listens on that port, whichever host the connection goes to.
    const wait_file found = inet_socket_of(answer, socket.protocol);
    if (channel_key(found) == channel_key(other) || (socket.protocol == IPPROTO_UDP && is_local)) inode = found.inode;
  });
  return inode;
}

std::optional<wait_file> InetSockets::find(uint64_t inode, uint8_t family, uint8_t protocol) {
  List& list = lists_[{family, protocol}];
  if (!list.by_inode.contains(inode)) {
    list.pace.run_if_due([&] {
      list.by_inode.clear();
      const inet_diag_req_v2 request{
          .sdiag_family = family, .sdiag_protocol = protocol, .idiag_states = kAllSocketStates & ~kTimeWaitState};
      ask_sock_diag(request, true, [&](std::string_view answer) {
        const wait_file file = inet_socket_of(answer, protocol);
        list.by_inode[file.inode] = file;
      });
    });
  }
  const auto found = list.by_inode.find(inode);
  return found != list.by_inode.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace mprofiler::tracer
