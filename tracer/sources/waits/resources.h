// Tells what a sleeping thread waits on. The first wait on a resource writes its record and sets discovery on its
// trail.
#pragma once

#include "tracer/sources/waits/discovery.h"
#include "tracer/sources/waits/lock_names.h"

namespace mprofiler::tracer {

class Resources {
 public:
  using Type = logformat::WaitResource::Type;

  Resources(WaitLog& wait_log, WatchedProcesses& processes, Discovery& discovery)
      : wait_log_(wait_log), processes_(processes), discovery_(discovery), locks_(wait_log.recording(), processes) {}

  // `last_disk` stands in where a wait for I/O names no file.
  ResourceId of_reason(const WatchedProcessPtr& process, pid_t tid, const WaitReason& reason, uint64_t time,
                       uint32_t last_disk);
  ResourceId of_file(const WatchedProcess& process, const wait_file& file);
  ResourceId of_futex(WatchedProcess& process, const wait_call& call, uint64_t time);
  ResourceId of_disk(uint32_t device);
  // One for the whole recording.
  ResourceId named(Type type, const std::string& name = "");

  WaitReasonReader& reasons() { return reasons_; }
  UnixSockets& unix_sockets() { return unix_sockets_; }

  // Only a futex in shared memory can have a peer.
  bool is_shared_futex(ResourceId resource) const { return shared_futexes_.contains(resource); }

  // Reads what the epoll and poll calls since the last time were watching. Call it often; it limits its own cost.
  void read_watch_lists();
  bool read_watch_list_if_due(ResourceId watcher);
  // The list of poll or select lies in the caller's memory, and means nothing once the call has returned.
  void forget_watch_list(ResourceId watcher) { unread_lists_.erase(watcher); }

 private:
  // The process, its image, the type, and an address, a descriptor or the like.
  using LocalKey = std::tuple<WaitProcessId, uint32_t, Type, uint64_t, uint64_t>;
  struct WatchList {
    WatchedProcessPtr process;
    WaitReason call;
  };

  template <class Map, class Key, class Make>
  ResourceId intern(Map& map, const Key& key, const Make& make);
  ResourceId of_channel(const wait_file& file);
  void complete_once_accepted(ResourceId id, const wait_file& socket);
  ResourceId of_watcher(const WatchedProcessPtr& process, pid_t tid, const WaitReason& reason);
  ResourceId of_unreadable(const WaitReason& reason);
  void read_watch_list(ResourceId watcher, const WatchList& list);

  WaitLog& wait_log_;
  WatchedProcesses& processes_;
  WaitReasonReader reasons_;
  Discovery& discovery_;
  LockNames locks_;
  UnixSockets unix_sockets_;
  absl::flat_hash_map<ResourceId, uint64_t> sockets_without_peer_;  // with the time when each was first seen
  absl::flat_hash_map<LocalKey, ResourceId> local_;
  absl::flat_hash_map<std::string, ResourceId> channels_;
  absl::flat_hash_map<uint32_t, ResourceId> disks_;
  absl::flat_hash_map<std::pair<Type, std::string>, ResourceId> named_;
  absl::flat_hash_set<ResourceId> shared_futexes_;
  absl::flat_hash_map<ResourceId, WatchList> unread_lists_;
  absl::flat_hash_map<ResourceId, uint64_t> next_list_read_;
  Throttle list_throttle_{0, 50};
};

}  // namespace mprofiler::tracer
