#include "tracer/sources/waits/discovery.h"

#include <fmt/core.h>
#include <unistd.h>

#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

std::pair<uint32_t, uint64_t> identity_of(const wait_file& file) {
  return {file.type == WAIT_FILE_PIPE ? file.device : 0, file.inode};
}

// The inode is 0 if there is none on this machine.
std::pair<uint32_t, uint64_t> identity_of_other_end(const wait_file& file) {
  if (file.type == WAIT_FILE_PIPE) return identity_of(file);
  if (file.type == WAIT_FILE_INET) return {0, inode_of_other_end(file)};
  if (file.peer_inode != 0) return {0, file.peer_inode};
  return {0, find_unix_socket(file.inode).peer_inode};
}

}  // namespace

Discovery::Discovery(WaitLog& wait_log, WatchedProcesses& processes, size_t limit)
    : wait_log_(wait_log), processes_(processes), limit_(limit) {
  for (pid_t pid = getpid(); pid > 0 && forbidden_pids_.insert(pid).second; pid = parent_of(pid)) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
      const wait_file file = identify_file(pid, stream);
      if (file.type == WAIT_FILE_PIPE || file.type == WAIT_FILE_SOCKET) forbidden_files_.insert(identity_of(file));
    }
  }
}

bool Discovery::is_forbidden(const wait_file& file) const {
  return forbidden_files_.contains(identity_of(file)) || forbidden_files_.contains({0, file.peer_inode});
}

void Discovery::follow(ResourceId resource, const wait_file& file) {
  constexpr size_t kMostLeads = 4096;
  const bool has_other_end = file.type == WAIT_FILE_PIPE || file.type == WAIT_FILE_UNIX ||
                             (file.type == WAIT_FILE_INET && file.remote_port != 0);
  if (!has_other_end || leads_.size() >= kMostLeads) return;
  if (!followed_.emplace(resource, file.type == WAIT_FILE_PIPE && file.is_writer != 0).second) return;
  if (!is_forbidden(file)) leads_.push_back({resource, file});
}

void Discovery::follow(ResourceId resource, const MapsLine& shared_mapping) {
  shared_memory_[{shared_mapping.inode, shared_mapping.name}].push_back(resource);
}

WatchedProcessPtr Discovery::admit(pid_t pid, std::string_view name, ResourceId resource, const wait_file& file) {
  WatchedProcessPtr process = processes_.find(pid);
  const bool is_new = process == nullptr;
  if (is_new) {
    if (limit_ == 0 || forbidden_pids_.contains(pid) || is_forbidden(file)) return nullptr;
    if (added_ == limit_) {
      wait_log_.note_missing(fmt::format("Discovery stopped at its limit of {}; --discover raises it.", limit_));
      return nullptr;
    }
    ++added_;
    process = processes_.add(pid, WatchedProcess::Role::discovered, name);
  }
  wait_log_.add_peer({resource, process->record.id, is_new});
  return process;
}

WatchedProcessPtr Discovery::admit_if_peer(pid_t pid, ResourceId resource, const wait_file& file) {
  if (limit_ == 0 || forbidden_pids_.contains(pid) || !examined_.emplace(resource, pid).second) return nullptr;
  std::set<ResourceId> found;
  return look_at_files(pid, {{identity_of_other_end(file), {resource, file}}}, found) ? processes_.find(pid) : nullptr;
}

std::vector<pid_t> Discovery::candidates() const {
  std::vector<pid_t> pids;
  if (limit_ == 0) {
    for (const WatchedProcessPtr& process : processes_.living()) pids.push_back(process->pid());
    return pids;
  }
  pids = all_process_ids();
  std::erase_if(pids, [this](pid_t pid) { return forbidden_pids_.contains(pid) && !processes_.find(pid); });
  return pids;
}

bool Discovery::look_at_files(pid_t pid, const Leads& leads, std::set<ResourceId>& found) {
  bool is_peer = false;
  for (const int descriptor : open_descriptors(pid)) {
    const wait_file file = identify_file(pid, descriptor);
    if (file.type != WAIT_FILE_PIPE && file.type != WAIT_FILE_SOCKET) continue;
    for (auto [entry, end] = leads.equal_range(identity_of(file)); entry != end; ++entry) {
      const Lead& lead = entry->second;
      if (file.type == WAIT_FILE_PIPE && is_open_for_writing(pid, descriptor) == (lead.file.is_writer != 0)) continue;
      if (forbidden_files_.contains(entry->first)) continue;
      found.insert(lead.resource);
      is_peer |= admit(pid, "", lead.resource, lead.file) != nullptr;
    }
  }
  return is_peer;
}

void Discovery::look_at_mappings(pid_t pid, const SharedMemory& memory) {
  for (const MapsLine& line : read_maps(pid)) {
    const auto shared = line.is_shared && line.is_writable ? memory.find({line.inode, line.name}) : memory.end();
    if (shared == memory.end()) continue;
    for (const ResourceId resource : shared->second) admit(pid, "", resource, {});
  }
}

void Discovery::search_now() {
  // The other end of a connection has no owner until it is accepted.
  constexpr unsigned kAttempts = 7;
  constexpr uint64_t kFirstDelay = 20 * kMillisecond;
  const uint64_t now = monotonic_nanoseconds();
  Leads leads;
  for (const Lead& lead : leads_) {
    if (lead.due > now) continue;
    if (const FileIdentity other = identity_of_other_end(lead.file); other.second != 0) leads.emplace(other, lead);
  }
  const SharedMemory memory = std::exchange(shared_memory_, {});
  std::set<ResourceId> found;
  for (const pid_t pid : leads.empty() && memory.empty() ? std::vector<pid_t>() : candidates()) {
    if (!leads.empty()) look_at_files(pid, leads, found);
    if (!memory.empty()) look_at_mappings(pid, memory);
  }
  for (Lead& lead : leads_) {
    if (lead.due <= now) lead.due = now + (kFirstDelay << lead.attempts++);
  }
  std::erase_if(leads_, [&](const Lead& lead) { return found.contains(lead.resource) || lead.attempts == kAttempts; });
}

void Discovery::search() {
  if (!leads_.empty() || !shared_memory_.empty()) throttle_.run_if_due([this] { search_now(); });
}

}  // namespace mprofiler::tracer
