#include "tracer/sources/waits/wait_reasons.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cstring>

#include "tracer/sources/waits/frame_pointer.h"

namespace mprofiler::tracer {
namespace {

std::string descriptor_path(pid_t pid, int descriptor) { return proc_path(pid, "fd/" + std::to_string(descriptor)); }

uint32_t kernel_device(uint32_t major, uint32_t minor) { return major << 20 | minor; }

std::vector<int> epoll_descriptors(pid_t pid, int epoll) {
  const std::string text = read_proc(pid, "fdinfo/" + std::to_string(epoll));
  constexpr std::string_view kKey = "tfd:";
  std::vector<int> descriptors;
  for (size_t at = 0; descriptors.size() < kMostWatchedFiles && (at = text.find(kKey, at)) != std::string::npos;) {
    at += kKey.size();
    descriptors.push_back(std::atoi(text.c_str() + at));
  }
  return descriptors;
}

std::vector<int> poll_descriptors(pid_t pid, uint64_t address, uint64_t count) {
  const std::string bytes =
      ProcessMemory::read_only(pid).read_bytes(address, std::min(count, kMostWatchedFiles) * sizeof(pollfd));
  std::vector<int> descriptors;
  for (size_t at = 0; at + sizeof(pollfd) <= bytes.size(); at += sizeof(pollfd)) {
    pollfd entry{};
    std::memcpy(&entry, bytes.data() + at, sizeof entry);
    if (entry.fd >= 0) descriptors.push_back(entry.fd);
  }
  return descriptors;
}

std::vector<int> select_descriptors(pid_t pid, const wait_call& call) {
  const size_t count = std::min<size_t>(static_cast<uint32_t>(call.arguments[0]), FD_SETSIZE);
  std::vector<int> descriptors;
  for (const uint64_t set : {call.arguments[1], call.arguments[2]}) {
    const std::string bits = ProcessMemory::read_only(pid).read_bytes(set, (count + 7) / 8);
    for (size_t bit = 0; bit < std::min(count, bits.size() * 8) && descriptors.size() < kMostWatchedFiles; ++bit) {
      if ((bits[bit / 8] >> (bit % 8) & 1) != 0) descriptors.push_back(static_cast<int>(bit));
    }
  }
  return descriptors;
}

}  // namespace

WaitReason reason_of_function(std::string_view function) {
  constexpr struct {
    std::string_view part;
    wait_call_type call;
    wait_file_type file = WAIT_FILE_NONE;
  } kFunctions[] = {{"futex", WAIT_CALL_FUTEX},
                    {"ep_poll", WAIT_CALL_EPOLL},
                    {"epoll", WAIT_CALL_EPOLL},
                    {"poll", WAIT_CALL_POLL},
                    {"select", WAIT_CALL_SELECT},
                    {"nanosleep", WAIT_CALL_SLEEP},
                    {"do_wait", WAIT_CALL_CHILD},
                    {"sig", WAIT_CALL_SIGNAL},
                    {"pipe", WAIT_CALL_FILE, WAIT_FILE_PIPE},
                    {"unix_", WAIT_CALL_FILE, WAIT_FILE_SOCKET},
                    {"sk_", WAIT_CALL_FILE, WAIT_FILE_SOCKET},
                    {"sock", WAIT_CALL_FILE, WAIT_FILE_SOCKET},
                    {"skb", WAIT_CALL_FILE, WAIT_FILE_SOCKET}};
  for (const auto& known : kFunctions) {
    if (function.find(known.part) == std::string_view::npos) continue;
    return {.type = known.call, .file = {.type = static_cast<uint8_t>(known.file)}, .has_call = false};
  }
  return {.has_call = false};
}

std::optional<wait_call> parse_system_call(const std::string& text) {
  const auto state = parse_system_call_state(text);
  if (!state) return std::nullopt;
  const auto& [number, arguments, stack_pointer, instruction] = *state;
  return wait_call{
      number, {arguments[0], arguments[1], arguments[2]}, instruction, stack_pointer, kUnknownFramePointer};
}

wait_file identify_file(pid_t pid, int descriptor) {
  struct statx status {};
  // A network file system is not asked, since it may never answer.
  if (statx(AT_FDCWD, descriptor_path(pid, descriptor).c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) !=
      0) {
    return {};
  }
  wait_file file{.inode = status.stx_ino,
                 .device = kernel_device(status.stx_dev_major, status.stx_dev_minor),
                 .descriptor = descriptor,
                 .type = WAIT_FILE_DISK};
  if (S_ISFIFO(status.stx_mode)) file.type = WAIT_FILE_PIPE;
  if (S_ISSOCK(status.stx_mode)) file.type = WAIT_FILE_SOCKET;
  if (S_ISCHR(status.stx_mode)) file.type = WAIT_FILE_DEVICE;
  if (S_ISCHR(status.stx_mode) || S_ISBLK(status.stx_mode)) {
    file.device = kernel_device(status.stx_rdev_major, status.stx_rdev_minor);
  }
  return file;
}

bool is_open_for_writing(pid_t pid, int descriptor) {
  struct stat link {};
  return lstat(descriptor_path(pid, descriptor).c_str(), &link) == 0 && (link.st_mode & S_IWUSR) != 0;
}

std::vector<int> watched_descriptors(pid_t pid, const WaitReason& reason) {
  const wait_call& call = reason.call;
  if (!reason.has_call) return {};
  if (reason.type == WAIT_CALL_EPOLL) return epoll_descriptors(pid, static_cast<int>(call.arguments[0]));
  if (reason.type == WAIT_CALL_POLL) return poll_descriptors(pid, call.arguments[0], call.arguments[1]);
  return reason.type == WAIT_CALL_SELECT ? select_descriptors(pid, call) : std::vector<int>();
}

void WaitReasonReader::add_ends(const std::string& path, wait_file& socket) {
  char text[32] = "";
  getxattr(path.c_str(), "system.sockprotoname", text, sizeof text - 1);
  const std::string_view protocol = text;
  if (protocol.starts_with("UNIX")) {
    socket.type = WAIT_FILE_UNIX;
    socket.peer_inode = find_unix_socket(socket.inode).peer_inode;
  } else if (protocol.starts_with("TCP") || protocol.starts_with("UDP")) {
    const uint8_t family = protocol.ends_with("v6") ? AF_INET6 : AF_INET;
    socket = inet_.find(socket.inode, family, protocol.starts_with("TCP") ? IPPROTO_TCP : IPPROTO_UDP).value_or(socket);
  }
}

wait_file WaitReasonReader::describe_file(pid_t pid, int descriptor) {
  constexpr size_t kMostKeptSockets = 100'000;
  wait_file file = identify_file(pid, descriptor);
  if (file.type == WAIT_FILE_PIPE) file.is_writer = is_open_for_writing(pid, descriptor);
  if (file.type == WAIT_FILE_SOCKET) {
    if (const auto known = sockets_.find(file.inode); known != sockets_.end()) return known->second;
    add_ends(descriptor_path(pid, descriptor), file);
    if (sockets_.size() == kMostKeptSockets) sockets_.clear();
    // A unix socket gets its peer only when the connection is accepted.
    if (file.type == WAIT_FILE_INET || file.peer_inode != 0) sockets_[file.inode] = file;
  }
  if (file.type == WAIT_FILE_DISK && file.device >> 20 == 0) {
    constexpr std::string_view kAnonymous = "anon_inode:";
    const std::string target = read_link(descriptor_path(pid, descriptor));
    if (!target.starts_with(kAnonymous)) return file;
    file.type = WAIT_FILE_ANONYMOUS;
    target.copy(reinterpret_cast<char*>(file.local), sizeof file.local - 1, kAnonymous.size());
  }
  return file;
}

std::optional<WaitReason> WaitReasonReader::reason_of(pid_t pid, pid_t tid, const ThreadState& state) {
  if (!state.is_asleep()) return std::nullopt;
  const auto by_function = [&] { return reason_of_function(read_task(pid, tid, "wchan")); };
  WaitReason reason;
  if (const auto text = read_file(task_path(pid, tid, "syscall"))) {
    const auto call = parse_system_call(*text);
    if (!call) return std::nullopt;
    reason = {wait_call_type_of(call->number), *call};
    if (reason.type == WAIT_CALL_RESTART) reason.type = by_function().type;
    if (reason.type == WAIT_CALL_FILE) reason.file = describe_file(pid, static_cast<int>(call->arguments[0]));
    if (reason.type == WAIT_CALL_POLL && call->arguments[1] == 1) {
      for (const int descriptor : watched_descriptors(pid, reason)) reason.file = describe_file(pid, descriptor);
    }
  } else {
    reason = by_function();
  }
  reason.is_io = reason.file.type == WAIT_FILE_DISK || reason.type == WAIT_CALL_DISK;
  // The state was read a moment before the call, so it may belong to another wait.
  reason.is_blocked = state.state == 'D' || reason.file.type == WAIT_FILE_DISK;
  return reason;
}

}  // namespace mprofiler::tracer
