// Finds the processes at the other end of the pipes, connections and shared futexes that recorded threads use, and adds
// them to those watched. It never adds the tracer or its ancestors, and never follows their standard streams: those
// lead to the user's shell, pager or test runner, not to a peer of the target.
#pragma once

#include "tracer/sources/waits/watched_processes.h"

namespace mprofiler::tracer {

class Discovery {
 public:
  // It adds at most `limit` processes. With 0, it only finds peers among those that are recorded anyway.
  Discovery(WaitLog& wait_log, WatchedProcesses& processes, size_t limit);

  // The next search looks for the other end of `file`, or for the other users of a shared mapping.
  void follow(ResourceId resource, const wait_file& file);
  void follow(ResourceId resource, const MapsLine& shared_mapping);
  // Call it often; it limits its own cost.
  void search();

  // For a process that is known to be at the other end. `file` has no type for a futex. Null if it is not recorded.
  WatchedProcessPtr admit(pid_t pid, std::string_view name, ResourceId resource, const wait_file& file);
  // For one that only seems to be: this looks at its files first.
  WatchedProcessPtr admit_if_peer(pid_t pid, ResourceId resource, const wait_file& file);

 private:
  using FileIdentity = std::pair<uint32_t, uint64_t>;  // the device, or 0 for a socket, and the inode
  struct Lead {
    ResourceId resource{};
    wait_file file{};
    uint64_t due = 0;
    unsigned attempts = 0;
  };
  using Leads = std::multimap<FileIdentity, Lead>;
  using SharedMemory = std::map<std::pair<uint64_t, std::string>, std::vector<ResourceId>>;

  bool is_forbidden(const wait_file& file) const;
  std::vector<pid_t> candidates() const;
  bool look_at_files(pid_t pid, const Leads& leads, std::set<ResourceId>& found);
  void look_at_mappings(pid_t pid, const SharedMemory& memory);
  void search_now();

  WaitLog& wait_log_;
  WatchedProcesses& processes_;
  size_t limit_, added_ = 0;
  std::set<pid_t> forbidden_pids_;
  std::set<FileIdentity> forbidden_files_;
  absl::flat_hash_set<std::pair<ResourceId, bool>> followed_;  // a pipe once in each direction
  absl::flat_hash_set<std::pair<ResourceId, pid_t>> examined_;
  std::vector<Lead> leads_;
  SharedMemory shared_memory_;
  Throttle throttle_{10 * kMillisecond, 20};
};

}  // namespace mprofiler::tracer
