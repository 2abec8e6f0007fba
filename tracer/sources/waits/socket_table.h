// The ends of the sockets in the tracer's network namespace, from the kernel's sock_diag. It needs no privilege.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "tracer/sources/waits/bpf/events.h"
#include "tracer/sources/waits/throttle.h"

namespace mprofiler::tracer {

// Turns IPv4 addresses that an IPv6 socket shows as mapped into plain ones, so that both ends spell them alike.
void unmap_ipv4(wait_file& socket);
// The same pipe or connection as its other end sees it. The inode of an internet socket is not known, and is 0.
wait_file other_end_of(const wait_file& file);
// Whether an internet socket is connected to this machine itself.
bool stays_on_machine(const wait_file& socket);
// Equal for two files only if they are the same pipe, or the same end of a connection. Empty for other files.
std::string channel_key(const wait_file& file);
// "127.0.0.1:80" or "[::1]:80"; empty for port 0.
std::string endpoint_text(const uint8_t* address, bool is_ipv6, uint16_t port);

struct UnixConnection {
  uint64_t peer_inode = 0;  // 0 until the connection is accepted
  std::string local, remote;
};
// Without `remote`. Empty if there is no such socket.
UnixConnection find_unix_socket(uint64_t inode);

// The names of unix sockets. Those that the BPF programs have reported are known even after the socket has closed.
class UnixSockets {
 public:
  void remember(const wait_unix_event& event);
  UnixConnection find(const wait_file& socket) const;

 private:
  absl::flat_hash_map<uint64_t, UnixConnection> reported_;  // by inode
};

// 0 if the other end of the TCP or UDP socket is elsewhere, or has not been accepted yet.
uint64_t inode_of_other_end(const wait_file& socket);

// The kernel finds an internet socket by its inode only by listing them all, so the list is kept.
class InetSockets {
 public:
  std::optional<wait_file> find(uint64_t inode, uint8_t family, uint8_t protocol);

 private:
  struct List {
    absl::flat_hash_map<uint64_t, wait_file> by_inode;
    Throttle pace{0, 10};
  };
  std::map<std::pair<uint8_t, uint8_t>, List> lists_;
};

}  // namespace mprofiler::tracer
