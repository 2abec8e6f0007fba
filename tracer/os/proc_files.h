// Readers of /proc. Each gives an empty result if the process is gone or not ours to read.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mprofiler::tracer {

std::string proc_path(pid_t pid, std::string_view name);
std::string task_path(pid_t pid, pid_t tid, std::string_view name);
std::string read_proc(pid_t id, std::string_view name);
std::string read_task(pid_t pid, pid_t tid, std::string_view name);

struct MapsLine {
  uint64_t start = 0, end = 0, offset = 0, inode = 0;
  bool is_readable = false, is_writable = false, is_executable = false, is_shared = false;
  std::string name;
  dev_t device = 0;
};

std::vector<MapsLine> parse_maps(std::string_view text);
std::vector<MapsLine> read_maps(pid_t pid);
// Null if nothing is mapped there.
const MapsLine* find_mapping(const std::vector<MapsLine>& maps, uint64_t address);

// An entry of /proc/PID/smaps. Sizes are bytes.
struct SmapsEntry {
  MapsLine line;
  uint64_t rss = 0, pss = 0, anonymous = 0, huge = 0;
  uint64_t shared = 0, dirty = 0;  // within `rss`
  std::string flags;

  bool has_flag(std::string_view flag) const { return flags.find(flag) != std::string::npos; }
};

std::vector<SmapsEntry> parse_smaps(std::string_view text);

// A line of /proc/PID/mountinfo.
struct Mount {
  dev_t device = 0;
  std::string root, mount_point, type, options;
};

std::vector<Mount> parse_mounts(std::string_view text);

// The number in a "Key: 123" or "Key: 123 kB" line, the latter in bytes.
std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);
std::optional<uint64_t> status_number(pid_t id, std::string_view key);

// The file `stat` of a thread or process.
struct ThreadState {
  char state = 'R';  // as in proc(5)
  std::string name;
  std::string fields;  // from the third on

  bool is_asleep() const { return state != 'R' && !has_ended(); }
  bool has_ended() const { return state == 'Z' || state == 'X'; }
  // A numeric field, counted from 1 as in proc(5).
  std::optional<uint64_t> field(unsigned number) const;
};

std::optional<ThreadState> parse_stat(std::string_view text);
std::optional<ThreadState> read_thread_state(pid_t pid, pid_t tid);
std::optional<uint64_t> stat_field(pid_t pid, unsigned number);

// Whether it was forked and has not called exec since, like a launched target that is still a copy of the tracer.
bool is_before_exec(pid_t pid);
bool is_kernel_thread(pid_t pid);

// The file `syscall` of a thread.
struct SystemCallState {
  long number = -1;  // negative outside a system call
  std::array<uint64_t, 6> arguments{};
  uint64_t stack_pointer = 0, instruction = 0;

  bool operator==(const SystemCallState&) const = default;
};

// Empty if the thread runs.
std::optional<SystemCallState> parse_system_call_state(const std::string& text);

// 0 if it has none, or is gone.
pid_t parent_of(pid_t pid);

// The process of a thread, and whoever traces the thread. 0 if there is none.
pid_t process_of(pid_t tid);
pid_t tracer_of(pid_t tid);

// The state letter of a thread, as in proc(5), or 0 if it is gone.
char state_of(pid_t tid);
bool is_alive(pid_t tid);

// The name that ps shows for a process or thread, of at most 15 bytes.
std::string short_name_of(pid_t tid);
// "process 123 (name)", for messages.
std::string describe_process(pid_t pid);

// The strings of cmdline or environ.
std::vector<std::string> read_strings(pid_t pid, std::string_view name);

std::string read_link(const std::string& path);

}  // namespace mprofiler::tracer
