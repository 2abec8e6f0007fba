#include "tracer/sources/waits/resources.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <unistd.h>

#include <cstring>

namespace mprofiler::tracer {
namespace {

using logformat::WaitResource;

constexpr size_t kMostOfAKind = 500'000;

std::string system_call_name(int64_t number) {
#define WAIT_CALL_NAME(name, type) \
  if (number == __NR_##name) return #name;
  WAIT_CALLS(WAIT_CALL_NAME)
#undef WAIT_CALL_NAME
  return number < 0 ? "page fault or stop" : fmt::format("system call {}", number);
}

// `kind` is "block" or "char".
std::string device_name(std::string_view kind, uint32_t device) {
  const std::string number = fmt::format("{}:{}", device >> 20, device & 0xfffff);
  const std::string link = read_link(fmt::format("/sys/dev/{}/{}", kind, number));
  return link.empty() ? "device " + number : link.substr(link.rfind('/') + 1);
}

std::string anonymous_name(const wait_file& file) {
  const auto* text = reinterpret_cast<const char*>(file.local);
  std::string name(text, strnlen(text, sizeof file.local));
  std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
  return name;
}

WaitResource describe_channel(const wait_file& file, const UnixSockets& unix_sockets) {
  if (file.type == WAIT_FILE_PIPE)
    return {.type = WaitResource::Type::pipe, .device = file.device, .inode = file.inode};
  WaitResource socket{.type = WaitResource::Type::socket, .inode = file.inode};
  if (file.type == WAIT_FILE_INET) {
    socket.name = file.protocol == IPPROTO_TCP ? "tcp" : file.protocol == IPPROTO_UDP ? "udp" : "ip";
    socket.local = endpoint_text(file.local, file.is_ipv6 != 0, file.local_port);
    socket.remote = endpoint_text(file.remote, file.is_ipv6 != 0, file.remote_port);
  } else if (file.type == WAIT_FILE_UNIX) {
    const UnixConnection connection = unix_sockets.find(file);
    socket.name = "unix";
    socket.number = connection.peer_inode;
    socket.local = connection.local;
    socket.remote = connection.remote;
  }
  return socket;
}

bool is_thread_of(const WatchedProcess& process, pid_t tid) {
  // Locks and semaphores wait on small values, which spares them the system call.
  constexpr pid_t kLargestLockValue = 2;
  return tid > kLargestLockValue &&
         (process.threads.contains(tid) || access(task_path(process.pid(), tid, "").c_str(), F_OK) == 0);
}

}  // namespace

template <class Map, class Key, class Make>
ResourceId Resources::intern(Map& map, const Key& key, const Make& make) {
  if (const auto known = map.find(key); known != map.end()) return known->second;
  WaitResource resource = make();
  if (resource.time == 0) resource.time = wait_log_.recording().now();
  wait_log_.write(resource);
  // A server may see connections without end. One that is still in use just gets a second record.
  if (map.size() == kMostOfAKind) map.clear();
  return map[key] = resource.id;
}

ResourceId Resources::named(Type type, const std::string& name) {
  return intern(named_, std::pair(type, name), [&] { return WaitResource{.type = type, .name = name}; });
}

ResourceId Resources::of_disk(uint32_t device) {
  return intern(disks_, device, [&] {
    return WaitResource{.type = Type::disk, .name = device != 0 ? device_name("block", device) : "", .device = device};
  });
}

// A client can wait on a connection before the server has accepted it, and until then it has no other end.
void Resources::complete_once_accepted(ResourceId id, const wait_file& socket) {
  if (socket.peer_inode == 0) {
    if (sockets_without_peer_.size() == kMostOfAKind) sockets_without_peer_.clear();
    sockets_without_peer_.try_emplace(id, wait_log_.recording().now());
  } else if (const auto first_seen = sockets_without_peer_.extract(id)) {
    WaitResource complete = describe_channel(socket, unix_sockets_);
    complete.id = id;
    complete.time = first_seen.mapped();
    wait_log_.write(complete);
  }
}

ResourceId Resources::of_channel(const wait_file& file) {
  const ResourceId id = intern(channels_, channel_key(file), [&] { return describe_channel(file, unix_sockets_); });
  if (file.type == WAIT_FILE_UNIX) complete_once_accepted(id, file);
  discovery_.follow(id, file);
  return id;
}

ResourceId Resources::of_file(const WatchedProcess& process, const wait_file& file) {
  if (file.type == WAIT_FILE_NONE) return ResourceId::none;
  if (file.type == WAIT_FILE_DISK) return of_disk(file.device);
  if (file.type != WAIT_FILE_ANONYMOUS && file.type != WAIT_FILE_DEVICE) return of_channel(file);
  const std::string name = file.type == WAIT_FILE_ANONYMOUS ? anonymous_name(file) : "";
  const uint64_t kind = file.type == WAIT_FILE_ANONYMOUS ? std::hash<std::string>()(name) : file.device;
  return intern(local_, LocalKey{process.record.id, process.image, Type::file, file.descriptor, kind}, [&] {
    return WaitResource{.type = Type::file,
                        .process = process.record.id,
                        .name = name.empty() ? device_name("char", file.device) : name,
                        .number = static_cast<uint64_t>(file.descriptor)};
  });
}

ResourceId Resources::of_futex(WatchedProcess& process, const wait_call& call, uint64_t time) {
  // pthread_join waits for the kernel to clear a word that holds the thread's id.
  const auto expected = static_cast<pid_t>(call.arguments[2]);
  const bool is_join = (call.arguments[1] & FUTEX_PRIVATE_FLAG) == 0 && is_thread_of(process, expected);
  WaitResource futex{.type = Type::futex, .process = process.record.id, .time = time, .address = call.arguments[0]};
  const LocalKey key{process.record.id, process.image, Type::futex, futex.address, is_join ? expected : 0};
  const ResourceId id = intern(local_, key, [&] {
    if (is_join) {
      futex.place = WaitResource::Place::thread_exit;
      futex.number = expected;
    } else {
      locks_.name(process, futex);
    }
    return futex;
  });
  // Only a new record has been filled in.
  if (futex.inode != 0 && futex.place == WaitResource::Place::mapping) {
    shared_futexes_.insert(id);
    if (const MapsLine* line = processes_.mapping_at(process, futex.address)) discovery_.follow(id, *line);
  }
  return id;
}

ResourceId Resources::of_watcher(const WatchedProcessPtr& process, pid_t tid, const WaitReason& reason) {
  const bool is_epoll = reason.type == WAIT_CALL_EPOLL;
  const Type type = is_epoll ? Type::epoll : Type::poll;
  const uint64_t number = is_epoll ? static_cast<uint32_t>(reason.call.arguments[0]) : tid;
  const ResourceId id = intern(local_, LocalKey{process->record.id, process->image, type, number, 0}, [&] {
    return WaitResource{.type = type, .process = process->record.id, .number = number};
  });
  unread_lists_[id] = {process, reason};
  return id;
}

ResourceId Resources::of_unreadable(const WaitReason& reason) {
  wait_log_.note_missing(
      "The system calls of some threads could not be read, so their waits have no resource or stack. Run as root, or "
      "lower kernel.yama.ptrace_scope.",
      false);
  if (reason.type == WAIT_CALL_FUTEX) return named(Type::futex);
  if (reason.type == WAIT_CALL_EPOLL) return named(Type::epoll);
  if (reason.is_poll_or_select()) return named(Type::poll);
  if (reason.type == WAIT_CALL_FILE) return named(reason.file.type == WAIT_FILE_PIPE ? Type::pipe : Type::socket);
  return named(Type::other, "something unknown");
}

ResourceId Resources::of_reason(const WatchedProcessPtr& process, pid_t tid, const WaitReason& reason, uint64_t time,
                                uint32_t last_disk) {
  const wait_call& call = reason.call;
  const wait_file& file = reason.file;
  if (reason.type == WAIT_CALL_SLEEP) return named(Type::sleep);
  if (reason.type == WAIT_CALL_CHILD) return named(Type::child);
  if (reason.type == WAIT_CALL_SIGNAL) return named(Type::signal);
  if (!reason.has_call) return of_unreadable(reason);
  // btrfs, overlayfs and the like give their files a device of their own making.
  if (file.type == WAIT_FILE_DISK) return of_disk(file.device >> 20 == 0 && last_disk != 0 ? last_disk : file.device);
  if (reason.type == WAIT_CALL_DISK || (reason.is_io && reason.is_blocked)) return of_disk(last_disk);
  if (file.type != WAIT_FILE_NONE) return of_file(*process, file);
  if (reason.type == WAIT_CALL_FUTEX) return of_futex(*process, call, time);
  if (reason.is_poll_or_select()) {
    const auto files = static_cast<uint32_t>(call.arguments[reason.type == WAIT_CALL_POLL ? 1 : 0]);
    return files == 0 ? named(Type::sleep) : of_watcher(process, tid, reason);
  }
  if (reason.type == WAIT_CALL_EPOLL) return of_watcher(process, tid, reason);
  return named(reason.type == WAIT_CALL_LOCK ? Type::lock : Type::other, system_call_name(call.number));
}

void Resources::read_watch_list(ResourceId watcher, const WatchList& list) {
  const WatchedProcess& process = *list.process;
  const std::vector<int> descriptors = watched_descriptors(process.pid(), list.call);
  if (descriptors.size() == kMostWatchedFiles) {
    wait_log_.note_missing(fmt::format("Only {} watched files are listed for each epoll or poll.", kMostWatchedFiles));
  }
  std::set<ResourceId> files;
  for (const int descriptor : descriptors) {
    files.insert(of_file(process, reasons_.describe_file(process.pid(), descriptor)));
  }
  files.erase(ResourceId::none);
  if (!files.empty()) wait_log_.set_watched(watcher, files);
}

bool Resources::read_watch_list_if_due(ResourceId watcher) {
  const auto list = unread_lists_.find(watcher);
  if (list == unread_lists_.end()) return false;
  const uint64_t now = monotonic_nanoseconds();
  uint64_t& next = next_list_read_[watcher];
  if (now < next) return false;
  next = now + 50 * kMillisecond;
  if (!list->second.process->has_ended) read_watch_list(watcher, list->second);
  return true;
}

void Resources::read_watch_lists() {
  if (unread_lists_.empty()) return;
  list_throttle_.run_if_due([this] {
    absl::erase_if(unread_lists_, [this](const auto& entry) { return read_watch_list_if_due(entry.first); });
  });
}

}  // namespace mprofiler::tracer
