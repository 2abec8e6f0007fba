#include "tracer/os/proc_files.h"

#include <unistd.h>

#include <charconv>
#include <climits>

#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::tracer {
namespace {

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

pid_t id_in_status(pid_t tid, std::string_view key) {
  return static_cast<pid_t>(keyed_number(read_file(proc_path(tid, "status")).value_or(""), key).value_or(0));
}

// From the third field on. The second is the name, which can hold anything.
std::string stat_after_name(pid_t pid) {
  const std::string stat = read_file(proc_path(pid, "stat")).value_or("");
  const size_t name_end = stat.rfind(") ");
  return name_end == std::string::npos ? "" : stat.substr(name_end + 2);
}

}  // namespace

std::string proc_path(pid_t pid, std::string_view name) {
  return "/proc/" + std::to_string(pid) + '/' + std::string(name);
}

std::string task_path(pid_t pid, pid_t tid, std::string_view name) {
  return proc_path(pid, "task/" + std::to_string(tid) + '/' + std::string(name));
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
    take_until(rest, ' ');
    line.inode = leading_number(take_until(rest, ' '), 10);
    line.name = trim(rest);
    // A process that changes its mappings during the read can make lines repeat.
    if (lines.empty() || line.start >= lines.back().end) lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<MapsLine> read_maps(pid_t pid) { return parse_maps(read_file(proc_path(pid, "maps")).value_or("")); }

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_until(line, ':') == key) return leading_number(trim(line), 10) * (line.ends_with("kB") ? 1024 : 1);
  }
  return std::nullopt;
}

std::optional<uint64_t> stat_field(pid_t pid, unsigned number) {
  const std::string fields = stat_after_name(pid);
  std::string_view rest = fields;
  for (unsigned field = 3; field < number; ++field) take_until(rest, ' ');
  return rest.empty() ? std::nullopt : std::optional(leading_number(rest, 10));
}

pid_t parent_of(pid_t pid) {
  constexpr unsigned kParentField = 4;
  return static_cast<pid_t>(stat_field(pid, kParentField).value_or(0));
}

pid_t process_of(pid_t tid) { return id_in_status(tid, "Tgid"); }

pid_t tracer_of(pid_t tid) { return id_in_status(tid, "TracerPid"); }

char state_of(pid_t tid) {
  const std::string fields = stat_after_name(tid);
  return fields.empty() ? '\0' : fields.front();
}

bool is_alive(pid_t tid) {
  const char state = state_of(tid);
  return state != 0 && state != 'Z' && state != 'X';
}

std::string short_name_of(pid_t tid) {
  std::string name = read_file(proc_path(tid, "comm")).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string describe_process(pid_t pid) {
  const std::string name = short_name_of(pid);
  return "process " + std::to_string(pid) + (name.empty() ? "" : " (" + name + ')');
}

std::vector<std::string> read_strings(pid_t pid, std::string_view name) {
  const std::string text = read_file(proc_path(pid, name)).value_or("");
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
