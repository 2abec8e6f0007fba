#include "tracer/sources/waits/wait_reasons.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace mprofiler::tracer {
namespace {

using testing::ElementsAre;

uint64_t inode_of(const Descriptor& file) {
  struct stat status {};
  fstat(file.get(), &status);
  return status.st_ino;
}

// A connection that has not been accepted yet. The kernel chooses the address.
struct Connection {
  template <class Address>
  Connection(Address& address, socklen_t& size)
      : listener(socket(reinterpret_cast<sockaddr&>(address).sa_family, SOCK_STREAM, 0)),
        client(socket(reinterpret_cast<sockaddr&>(address).sa_family, SOCK_STREAM, 0)) {
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener.get(), any, std::exchange(size, sizeof address)), 0);
    EXPECT_EQ(listen(listener.get(), 1), 0);
    EXPECT_EQ(getsockname(listener.get(), any, &size), 0);
    EXPECT_EQ(connect(client.get(), any, size), 0);
  }
  Descriptor accept_client() const { return Descriptor(accept(listener.get(), nullptr, nullptr)); }

  Descriptor listener, client;
};

TEST(WaitFiles, BothEndsOfATcpConnectionFindEachOther) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const Connection connection(address, size);
  const Descriptor server = connection.accept_client();
  WaitReasonReader reader;
  const wait_file near = reader.describe_file(getpid(), connection.client.get());
  const wait_file far = reader.describe_file(getpid(), server.get());
  EXPECT_EQ(endpoint_text(near.remote, false, near.remote_port),
            "127.0.0.1:" + std::to_string(ntohs(address.sin_port)));
  EXPECT_EQ(channel_key(other_end_of(near)), channel_key(far));
  EXPECT_NE(channel_key(near), channel_key(far));
  EXPECT_EQ(inode_of_other_end(near), inode_of(server));
}

TEST(WaitFiles, AUnixSocketGetsItsPeerOnceAccepted) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof address.sun_family;
  const Connection connection(address, size);
  WaitReasonReader reader;
  EXPECT_EQ(reader.describe_file(getpid(), connection.client.get()).peer_inode, 0U);

  const Descriptor server = connection.accept_client();
  const UnixConnection found = UnixSockets().find(reader.describe_file(getpid(), connection.client.get()));
  EXPECT_EQ(found.peer_inode, inode_of(server));
  EXPECT_EQ(found.local, "");
  EXPECT_EQ(found.remote, "@" + std::string(address.sun_path + 1));
}

TEST(WaitFiles, AReportedUnixSocketIsKnownFromBothEnds) {
  // The longest path has no zero byte at its end.
  const std::string path(WAIT_PATH_BYTES, 'p');
  wait_unix_event event{.own = {.inode = 1}, .peer = {.inode = 2, .path_bytes = WAIT_PATH_BYTES}};
  path.copy(event.peer.path, path.size());
  UnixSockets sockets;
  sockets.remember(event);
  EXPECT_EQ(sockets.find({.inode = 1}).remote, path);
  EXPECT_EQ(sockets.find({.inode = 2}).local, path);
  EXPECT_EQ(sockets.find({.inode = 2}).peer_inode, 1U);
}

TEST(WaitFiles, MappedIpv4AddressesBecomePlainOnes) {
  wait_file file{.type = WAIT_FILE_INET, .is_ipv6 = 1};
  inet_pton(AF_INET6, "::ffff:192.0.2.1", file.local);
  inet_pton(AF_INET6, "::ffff:192.0.2.2", file.remote);
  unmap_ipv4(file);
  EXPECT_EQ(endpoint_text(file.remote, file.is_ipv6 != 0, 80), "192.0.2.2:80");
  EXPECT_FALSE(stays_on_machine(file));
}

std::vector<int> watched_by(wait_call_type type, const wait_call& call) {
  return watched_descriptors(getpid(), {.type = type, .call = call});
}

TEST(WatchedDescriptors, OfPollSelectAndEpoll) {
  const pollfd entries[] = {{.fd = 7}, {.fd = -1}, {.fd = 3}};
  EXPECT_THAT(watched_by(WAIT_CALL_POLL, {.arguments = {reinterpret_cast<uint64_t>(entries), 3}}), ElementsAre(7, 3));

  fd_set readable{};
  for (const int descriptor : {2, 9, 10}) FD_SET(descriptor, &readable);
  EXPECT_THAT(watched_by(WAIT_CALL_SELECT, {.arguments = {10, reinterpret_cast<uint64_t>(&readable)}}),
              ElementsAre(2, 9));

  const Descriptor epoll(epoll_create1(0)), watched(socket(AF_UNIX, SOCK_STREAM, 0));
  epoll_event event{.events = EPOLLIN};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, watched.get(), &event), 0);
  EXPECT_THAT(watched_by(WAIT_CALL_EPOLL, {.arguments = {static_cast<uint64_t>(epoll.get())}}),
              ElementsAre(watched.get()));
}

TEST(SystemCallText, HasThreeForms) {
  const wait_call call = parse_system_call("202 0x10 0x80 0x2 0x0 0x0 0x0 0x7ffc00 0x401000\n").value_or(wait_call());
  EXPECT_EQ(call.number, 202);
  EXPECT_THAT(call.arguments, ElementsAre(0x10, 0x80, 2));
  EXPECT_EQ(call.stack_pointer, 0x7ffc00U);
  EXPECT_EQ(call.instruction, 0x401000U);
  EXPECT_EQ(parse_system_call("-1 0x7ffc00 0x401000\n").value_or(wait_call()).number, -1);
  EXPECT_FALSE(parse_system_call("running\n"));
}

}  // namespace
}  // namespace mprofiler::tracer
