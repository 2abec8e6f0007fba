#include "tracer/os/proc_files.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <charconv>
#include <climits>

#include <algorithm>
#include <iterator>
#include <sstream>
#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::tracer {
namespace {

// Flags of a task, from linux/sched.h.
constexpr uint64_t kForkedWithoutExec = 0x40, kKernelThread = 0x200000;

// Removes and returns what comes before the next `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

uint64_t leading_number(std::string_view text, int base) {
  uint64_t value = 0;
  std::from_chars(text.begin(), text.end(), value, base);
  return value;
}

// "8:1"
dev_t parse_device(std::string_view text, int base) {
  const uint64_t major = leading_number(take_until(text, ':'), base);
  return makedev(major, leading_number(text, base));
}

bool has_flag(pid_t pid, uint64_t flag) {
  constexpr unsigned kFlagsField = 9;
  return (stat_field(pid, kFlagsField).value_or(0) & flag) != 0;
}

}  // namespace

std::string proc_path(pid_t pid, std::string_view name) {
  return "/proc/" + std::to_string(pid) + '/' + std::string(name);
}

std::string task_path(pid_t pid, pid_t tid, std::string_view name) {
  return proc_path(pid, "task/" + std::to_string(tid) + '/' + std::string(name));
}

std::string read_proc(pid_t id, std::string_view name) { return read_file(proc_path(id, name)).value_or(""); }

std::string read_task(pid_t pid, pid_t tid, std::string_view name) {
  return read_file(task_path(pid, tid, name)).value_or("");
}

std::vector<MapsLine> parse_maps(std::string_view text) {
  std::vector<MapsLine> lines;
  while (!text.empty()) {
    std::string_view rest = take_until(text, '\n');
    MapsLine line;
    line.start = leading_number(take_until(rest, '-'), 16);
    line.end = leading_number(take_until(rest, ' '), 16);
    const std::string_view access = take_until(rest, ' ');
    if (access.size() != 4) continue;
    line.is_readable = access[0] == 'r';
    line.is_writable = access[1] == 'w';
    line.is_executable = access[2] == 'x';
    line.is_shared = access[3] == 's';
    line.offset = leading_number(take_until(rest, ' '), 16);
    line.device = parse_device(take_until(rest, ' '), 16);
    line.inode = leading_number(take_until(rest, ' '), 10);
    line.name = trim(rest);
    // A process that changes its mappings during the read can make lines repeat.
    if (lines.empty() || line.start >= lines.back().end) lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<MapsLine> read_maps(pid_t pid) { return parse_maps(read_proc(pid, "maps")); }

const MapsLine* find_mapping(const std::vector<MapsLine>& maps, uint64_t address) {
  const auto line = std::ranges::partition_point(maps, [&](const MapsLine& at) { return at.end <= address; });
  return line != maps.end() && line->start <= address ? &*line : nullptr;
}

std::vector<SmapsEntry> parse_smaps(std::string_view text) {
  std::vector<SmapsEntry> entries;
  SmapsEntry repeated;
  SmapsEntry* entry = &repeated;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    // Keys start with a capital, and addresses never do.
    if (line.empty() || std::isupper(static_cast<unsigned char>(line[0])) == 0) {
      std::vector<MapsLine> parsed = parse_maps(line);
      const bool is_new = !parsed.empty() && (entries.empty() || parsed[0].start >= entries.back().line.end);
      entry = is_new ? &entries.emplace_back(SmapsEntry{.line = std::move(parsed[0])}) : &repeated;
      continue;
    }
    const std::string_view key = take_until(line, ':');
    const auto bytes = [&] { return leading_number(trim(line), 10) * 1024; };
    if (key == "Rss") entry->rss = bytes();
    if (key == "Pss") entry->pss = bytes();
    if (key == "Anonymous") entry->anonymous = bytes();
    if (key == "AnonHugePages") entry->huge = bytes();
    if (key == "Shared_Clean" || key == "Shared_Dirty") entry->shared += bytes();
    if (key == "Private_Dirty" || key == "Shared_Dirty") entry->dirty += bytes();
    if (key == "VmFlags") entry->flags = line;
  }
  return entries;
}

// "id parent DEVICE ROOT MOUNT_POINT options... - TYPE source OPTIONS"
std::vector<Mount> parse_mounts(std::string_view text) {
  std::vector<Mount> mounts;
  while (!text.empty()) {
    std::vector<std::string_view> words;
    for (std::string_view line = take_until(text, '\n'); !line.empty();) words.push_back(take_until(line, ' '));
    if (words.size() < 10) continue;
    mounts.push_back({.device = parse_device(words[2], 10),
                      .root = std::string(words[3]),
                      .mount_point = std::string(words[4]),
                      .type = std::string(words.end()[-3]),
                      .options = std::string(words.back())});
  }
  return mounts;
}

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_until(line, ':') == key) return leading_number(trim(line), 10) * (line.ends_with("kB") ? 1024 : 1);
  }
  return std::nullopt;
}

std::optional<uint64_t> status_number(pid_t id, std::string_view key) {
  return keyed_number(read_proc(id, "status"), key);
}

std::optional<uint64_t> ThreadState::field(unsigned number) const {
  std::string_view rest = fields;
  for (unsigned skipped = 3; skipped < number; ++skipped) take_until(rest, ' ');
  return rest.empty() ? std::nullopt : std::optional(leading_number(rest, 10));
}

std::optional<ThreadState> parse_stat(std::string_view text) {
  // The name is in parentheses, and can hold anything.
  const size_t name_start = text.find('('), name_end = text.rfind(") ");
  if (name_end == std::string_view::npos || name_start > name_end) return std::nullopt;
  const std::string fields(text.substr(name_end + 2));
  return ThreadState{fields[0], std::string(text.substr(name_start + 1, name_end - name_start - 1)), fields};
}

std::optional<ThreadState> read_thread_state(pid_t pid, pid_t tid) { return parse_stat(read_task(pid, tid, "stat")); }

std::optional<uint64_t> stat_field(pid_t pid, unsigned number) {
  return parse_stat(read_proc(pid, "stat")).value_or(ThreadState()).field(number);
}

bool is_before_exec(pid_t pid) { return has_flag(pid, kForkedWithoutExec); }

bool is_kernel_thread(pid_t pid) { return has_flag(pid, kKernelThread); }

std::optional<SystemCallState> parse_system_call_state(const std::string& text) {
  std::istringstream stream(text);
  SystemCallState call;
  stream >> call.number >> std::hex;
  // The six arguments, if it is in a system call, and then the stack and instruction pointers.
  const std::vector<uint64_t> words(std::istream_iterator<uint64_t>(stream), {});
  if (words.size() != 2 && words.size() != call.arguments.size() + 2) return std::nullopt;
  std::copy(words.begin(), words.end() - 2, call.arguments.begin());
  call.stack_pointer = words.end()[-2];
  call.instruction = words.back();
  return call;
}

pid_t parent_of(pid_t pid) {
  constexpr unsigned kParentField = 4;
  return static_cast<pid_t>(stat_field(pid, kParentField).value_or(0));
}

pid_t process_of(pid_t tid) { return static_cast<pid_t>(status_number(tid, "Tgid").value_or(0)); }

pid_t tracer_of(pid_t tid) { return static_cast<pid_t>(status_number(tid, "TracerPid").value_or(0)); }

char state_of(pid_t tid) { return parse_stat(read_proc(tid, "stat")).value_or(ThreadState{.state = 0}).state; }

bool is_alive(pid_t tid) {
  const char state = state_of(tid);
  return state != 0 && state != 'Z' && state != 'X';
}

std::string short_name_of(pid_t tid) {
  std::string name = read_proc(tid, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string describe_process(pid_t pid) {
  const std::string name = short_name_of(pid);
  return "process " + std::to_string(pid) + (name.empty() ? "" : " (" + name + ')');
}

std::vector<std::string> read_strings(pid_t pid, std::string_view name) {
  const std::string text = read_proc(pid, name);
  std::vector<std::string> strings;
  for (std::string_view rest = text; !rest.empty();) strings.emplace_back(take_until(rest, '\0'));
  // A program that sets its title pads the rest with zeros.
  while (!strings.empty() && strings.back().empty()) strings.pop_back();
  return strings;
}

std::string read_link(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t length = readlink(path.c_str(), target, sizeof target);
  return {target, static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

}  // namespace mprofiler::tracer
