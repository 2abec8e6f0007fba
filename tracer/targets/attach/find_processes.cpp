#include "tracer/targets/attach/find_processes.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "logformat/support/text.h"
#include "tracer/os/console.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool has_name(pid_t pid, const std::string& name) {
  constexpr size_t kShortNameLength = 15;
  const std::string short_name = short_name_of(pid);
  if (short_name == name) return true;
  const auto is_named = [&](std::string_view path) { return path == name || last_component(path) == name; };
  const pid_t living = living_id_of(pid);
  if (is_named(read_link(proc_path(living, "exe")))) return true;
  const std::vector<std::string> words = read_strings(living, "cmdline");
  if (!words.empty() && is_named(words.front())) return true;
  // A script has its own name, cut short, but its interpreter's program and first word.
  return short_name == name.substr(0, kShortNameLength) && std::any_of(words.begin(), words.end(), is_named);
}

}  // namespace

pid_t find_process(pid_t id) {
  const pid_t pid = process_of(id);
  if (pid == 0) throw Error(fmt::format("there is no process {}; ps lists them, or use --name", id));
  if (pid == getpid()) throw Error(fmt::format("process {} is this mprofiler itself", id));
  if (is_kernel_thread(pid)) throw Error(describe_process(pid) + " is a kernel thread, and has no heap");
  if (live_threads_of(pid).empty()) throw Error(describe_process(pid) + " has already ended");
  if (pid != id) say(fmt::format("{} is a thread of {}; taking the whole process", id, describe_process(pid)));
  return pid;
}

std::vector<pid_t> find_processes_named(const std::string& name, SeveralMatches several) {
  if (name.empty()) throw Error("--name is empty");
  std::vector<pid_t> pids = all_process_ids();
  std::erase_if(pids, [&](pid_t pid) {
    return pid == getpid() || !has_name(pid, name) || is_kernel_thread(pid) || live_threads_of(pid).empty();
  });
  if (pids.empty()) {
    throw Error(fmt::format("no process is named '{}'; give the whole name, as ps -e shows it, or use -p PID", name));
  }
  if (pids.size() == 1 || several == SeveralMatches::take_all) return pids;
  std::vector<pid_t> heads = pids;
  std::erase_if(heads, [&](pid_t pid) { return std::find(pids.begin(), pids.end(), parent_of(pid)) != pids.end(); });
  if (several == SeveralMatches::take_family && heads.size() == 1) return heads;
  if (several == SeveralMatches::take_whole_family && heads.size() == 1) {
    std::stable_partition(pids.begin(), pids.end(), [&](pid_t pid) { return pid == heads.front(); });
    return pids;
  }
  for (const pid_t pid : pids) print_text(fmt::format("{:>8}  {}\n", pid, quote_command(command_of(pid))));
  throw Error(
      fmt::format("{} processes are named '{}'; choose with -p PID, or take them all with --all", pids.size(), name));
}

std::vector<std::string> command_of(pid_t pid) {
  std::vector<std::string> words = read_strings(living_id_of(pid), "cmdline");
  if (words.empty()) words.push_back(short_name_of(pid));
  return words;
}

std::string program_name(pid_t pid, const std::vector<std::string>& command) {
  // A server that sets its title has a sentence for a first word, such as "redis-server unixsocket:/run/socket".
  return command.front().find(' ') == std::string::npos ? command.front() : short_name_of(pid);
}

}  // namespace mprofiler::tracer
