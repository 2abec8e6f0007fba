#include "tracer/os/process_tree.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include <sys/syscall.h>
#include <iterator>
#include <sstream>
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {
namespace {

// In the kernel's order.
std::vector<std::string> folder_entries(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

std::vector<int> numbers_in_folder(const std::string& path) {
  std::vector<int> numbers;
  for (const std::string& name : folder_entries(path)) {
    if (name.front() >= '0' && name.front() <= '9') numbers.push_back(std::atoi(name.c_str()));
  }
  return numbers;
}

// For a kernel without CONFIG_PROC_CHILDREN.
std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : all_process_ids()) children.emplace(parent_of(pid), pid);
  return children;
}

}  // namespace

std::vector<std::string> names_in_folder(const std::string& path) {
  std::vector<std::string> names = folder_entries(path);
  std::ranges::sort(names);
  return names;
}

std::vector<pid_t> all_process_ids() { return numbers_in_folder("/proc"); }

std::vector<int> open_descriptors(pid_t pid) { return numbers_in_folder(proc_path(pid, "fd")); }

std::vector<pid_t> thread_ids_of(pid_t pid) { return numbers_in_folder(proc_path(pid, "task")); }

std::vector<pid_t> live_threads_of(pid_t pid) {
  std::vector<pid_t> threads = thread_ids_of(pid);
  std::erase_if(threads, [](pid_t thread) { return !is_alive(thread); });
  return threads;
}

pid_t living_id_of(pid_t pid) {
  if (state_of(pid) != 'Z') return pid;
  const std::vector<pid_t> threads = thread_ids_of(pid);
  const auto living = std::ranges::find_if(threads, is_alive);
  return living != threads.end() ? *living : pid;
}

// The descriptor holds the thread's list of robust mutexes, and the kernel knows where that is.
std::optional<uint64_t> address_in_descriptor(pid_t tid) {
  uint64_t list = 0;
  size_t size = 0;
  return syscall(SYS_get_robust_list, tid, &list, &size) == 0 ? std::optional(list) : std::nullopt;
}

bool has_own_seccomp_filter(pid_t pid) {
  static const bool is_filtered_here = status_number(getpid(), "Seccomp").value_or(0) != 0;
  static const uint64_t filters_here = status_number(getpid(), "Seccomp_filters").value_or(0);
  return std::ranges::any_of(live_threads_of(pid), [&](pid_t tid) {
    const std::string status = read_task(pid, tid, "status");
    return keyed_number(status, "Seccomp").value_or(0) != 0 &&
           (!is_filtered_here || keyed_number(status, "Seccomp_filters").value_or(0) > filters_here);
  });
}

Descriptor open_process(pid_t pid) { return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

std::vector<char*> exec_list(const std::vector<std::string>& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (const std::string& text : strings) list.push_back(const_cast<char*>(text.c_str()));
  list.push_back(nullptr);
  return list;
}

std::vector<pid_t> children_of_thread(pid_t pid, pid_t tid) {
  std::istringstream children(read_task(pid, tid, "children"));
  return {std::istream_iterator<pid_t>(children), std::istream_iterator<pid_t>()};
}

std::vector<pid_t> with_all_descendants(const std::vector<pid_t>& roots) {
  static const bool lists_children = access("/proc/thread-self/children", R_OK) == 0;
  const auto scanned = lists_children ? std::multimap<pid_t, pid_t>() : children_by_parent();
  std::vector<pid_t> found, waiting(roots.rbegin(), roots.rend());
  std::set<pid_t> seen{getpid()};
  while (!waiting.empty()) {
    const pid_t pid = waiting.back();
    waiting.pop_back();
    if (!seen.insert(pid).second) continue;
    const std::vector<pid_t> threads = thread_ids_of(pid);
    if (!threads.empty()) found.push_back(pid);
    for (auto [child, end] = scanned.equal_range(pid); child != end; ++child) waiting.push_back(child->second);
    if (!lists_children) continue;
    for (const pid_t tid : threads) std::ranges::copy(children_of_thread(pid, tid), std::back_inserter(waiting));
  }
  return found;
}

pid_t thread_with_own_id(pid_t pid, pid_t own_id) {
  const auto is_it = [&](pid_t tid) {
    const std::string status = read_task(pid, tid, "status");
    const size_t line = status.find("\nNSpid:");
    if (line == std::string::npos) return !status.empty() && tid == own_id;
    const size_t last = status.rfind('\t', status.find('\n', line + 1));
    return std::strtol(status.c_str() + last + 1, nullptr, 10) == own_id;
  };
  if (own_id == 0 || is_it(own_id)) return own_id;
  const std::vector<pid_t> tids = thread_ids_of(pid);
  const auto found = std::ranges::find_if(tids, is_it);
  return found != tids.end() ? *found : 0;
}

}  // namespace mprofiler::tracer
