#include "tracer/sources/probes/probe_kinds.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "logformat/support/file.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

using ProcessValues = std::vector<double>;

// One file of /proc/PID. Its totals include those of the children that the process has waited for.
struct ProcessFile {
  std::string name;
  std::vector<Column> columns;
  std::function<std::optional<ProcessValues>(std::string_view text)> parse;
  bool is_quick = true;  // reading it takes no lock of the process's memory
};

class ProcessProbe final : public Probe {
 public:
  ProcessProbe(ProcessFile file, ProbeTargets targets)
      : file_(std::move(file)), targets_(std::move(targets)), departed_(file_.columns.size()), highest_(departed_) {}

  void measure(ProbeSample& sample) override {
    for (const pid_t pid : with_all_descendants(tree_roots())) read_process(pid);
    forget_departed();
    report(sample);
    if (!sample.is_last || !is_refused_) return;
    for (const Column& column : file_.columns) {
      sample.readings.push_back({column, std::nullopt, "this user may not read /proc/PID/" + file_.name});
    }
  }

  bool is_quick() const override { return file_.is_quick; }

  void measure_at_once(pid_t pid, ProbeSample& sample) override {
    read_process(pid);
    forget_departed(pid);
    report(sample);
  }

 private:
  struct Process {
    pid_t parent = 0;
    ProcessValues values;
    bool is_current = false;  // false for a zombie, which has totals but no memory
  };

  // Also those that have left the tree because their parent ended. A launching tracer adopts them.
  std::vector<pid_t> tree_roots() {
    std::erase_if(targets_.roots, has_departed);
    std::vector<pid_t> roots = targets_.is_launched ? children_of_thread(getpid(), getpid()) : std::vector<pid_t>();
    roots.insert(roots.end(), targets_.roots.begin(), targets_.roots.end());
    for (const auto& [pid, process] : processes_) roots.push_back(pid);
    return roots;
  }

  static bool has_departed(pid_t pid) { return kill(pid, 0) != 0 && errno == ESRCH; }
  bool is_total(size_t column) const { return file_.columns[column].kind != Column::Kind::level; }

  void read_process(pid_t pid) {
    if (targets_.is_launched && !has_execed_ && !targets_.roots.empty() && is_before_exec(targets_.roots[0])) return;
    has_execed_ = true;
    std::optional<std::string> text = read_file(proc_path(pid, file_.name));
    is_refused_ |= !text && errno == EACCES;
    std::optional<ProcessValues> values = file_.parse(text.value_or(""));
    // Once the first thread has ended, only the others show the memory.
    for (const pid_t tid : values || is_total(0) ? std::vector<pid_t>() : thread_ids_of(pid)) {
      if (!values) values = file_.parse(read_proc(tid, file_.name));
    }
    if (values) {
      const pid_t parent = is_total(0) ? parent_of(pid) : 0;
      processes_[pid] = {parent, std::move(*values), true};
    } else if (const auto known = processes_.find(pid); known != processes_.end()) {
      known->second.is_current = false;
    }
  }

  // The totals of a process pass to the ancestor that waits for it. Without such a one among ours, they are kept here.
  // This follows the reading, of `only_read` or of all, so that a child that is reaped meanwhile does not count twice.
  void forget_departed(pid_t only_read = 0) {
    std::map<pid_t, Process> gone;
    for (auto process = processes_.begin(); process != processes_.end();) {
      const auto current = process++;
      // A parent has its child's totals a moment before the child's id is released.
      const bool may_be_counted = is_total(0) && (only_read == 0 || only_read == current->second.parent);
      const bool is_being_reaped = may_be_counted && state_of(current->first) == 'X';
      if (is_being_reaped || has_departed(current->first)) gone.insert(processes_.extract(current));
    }
    for (const auto& [pid, process] : gone) {
      pid_t heir = process.parent;
      for (size_t step = 0; step < gone.size() && gone.contains(heir); ++step) heir = gone.at(heir).parent;
      if (processes_.contains(heir)) continue;
      for (size_t column = 0; column < departed_.size(); ++column) departed_[column] += process.values[column];
    }
  }

  void report(ProbeSample& sample) {
    if (std::ranges::none_of(processes_, [](const auto& entry) { return entry.second.is_current; })) return;
    for (size_t index = 0; index < file_.columns.size(); ++index) {
      Column column = file_.columns[index];
      double sum = is_total(index) ? departed_[index] : 0;
      for (const auto& [pid, process] : processes_) {
        if (process.is_current || is_total(index)) sum += process.values[index];
        if (process.is_current && targets_.per_process) {
          sample.add({column.name, column.unit, column.kind, pid}, process.values[index]);
        }
      }
      // A child can be reaped between the reading of its parent and its own.
      if (is_total(index)) sum = highest_[index] = std::max(highest_[index], sum);
      if (is_total(index) && targets_.is_launched) column.kind = Column::Kind::count;
      sample.add(std::move(column), sum);
    }
  }

  ProcessFile file_;
  ProbeTargets targets_;
  std::map<pid_t, Process> processes_;
  ProcessValues departed_, highest_;
  bool has_execed_ = false, is_refused_ = false;
};

// A file of "Key: value" lines. Only the first key has to be there.
ProcessFile keyed_file(std::string name, const std::vector<std::pair<const char*, Column>>& keys) {
  ProcessFile file{std::move(name)};
  for (const auto& [key, column] : keys) file.columns.push_back(column);
  file.parse = [keys](std::string_view text) -> std::optional<ProcessValues> {
    if (!keyed_number(text, keys.front().first)) return std::nullopt;
    ProcessValues values;
    for (const auto& [key, column] : keys) values.push_back(static_cast<double>(keyed_number(text, key).value_or(0)));
    return values;
  };
  return file;
}

std::optional<ProcessValues> parse_cpu_times(std::string_view text) {
  const auto stat = parse_stat(text);
  if (!stat) return std::nullopt;
  // The fields for the process and for its children, counted as in proc(5).
  using Fields = std::pair<unsigned, unsigned>;
  constexpr Fields kMinorFaults{10, 11}, kMajorFaults{12, 13}, kUserTime{14, 16}, kSystemTime{15, 17};
  const auto sum = [&](Fields fields) {
    return static_cast<double>(stat->field(fields.first).value_or(0) + stat->field(fields.second).value_or(0));
  };
  const double tick = 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK));
  return ProcessValues{sum(kUserTime) * tick, sum(kSystemTime) * tick, sum(kMinorFaults), sum(kMajorFaults)};
}

ProbeKind process_kind(std::string name, std::string summary, ProcessFile file) {
  const auto group = file.is_quick ? ProbeKind::Group::standard : ProbeKind::Group::process;
  return {std::move(name), std::move(summary), group, [file = std::move(file)](const ProbeTargets& targets) {
            return std::make_unique<ProcessProbe>(file, targets);
          }};
}

}  // namespace

std::vector<ProbeKind> process_probes() {
  constexpr Column::Kind kTotal = Column::Kind::total;
  const ProcessFile status = keyed_file("status", {{"VmSize", {"virtual_size", "bytes"}},
                                                   {"VmRSS", {"resident_size", "bytes"}},
                                                   {"RssAnon", {"resident_anon", "bytes"}},
                                                   {"RssFile", {"resident_file", "bytes"}},
                                                   {"RssShmem", {"resident_shared", "bytes"}},
                                                   {"VmSwap", {"swapped", "bytes"}},
                                                   {"Threads", {"threads"}}});
  const ProcessFile stat{"stat",
                         {{"user_time", "ns", kTotal},
                          {"system_time", "ns", kTotal},
                          {"minor_faults", "", kTotal},
                          {"major_faults", "", kTotal}},
                         parse_cpu_times};
  const ProcessFile io = keyed_file("io", {{"rchar", {"read_bytes", "bytes", kTotal}},
                                           {"wchar", {"written_bytes", "bytes", kTotal}},
                                           {"syscr", {"read_calls", "", kTotal}},
                                           {"syscw", {"write_calls", "", kTotal}},
                                           {"read_bytes", {"storage_read_bytes", "bytes", kTotal}},
                                           {"write_bytes", {"storage_written_bytes", "bytes", kTotal}}});
  ProcessFile smaps = keyed_file("smaps_rollup", {{"Pss", {"pss", "bytes"}},
                                                  {"Anonymous", {"anonymous", "bytes"}},
                                                  {"AnonHugePages", {"huge", "bytes"}},
                                                  {"LazyFree", {"lazily_freed", "bytes"}},
                                                  {"Swap", {"swap", "bytes"}}});
  smaps.is_quick = false;
  return {process_kind("memory", "Virtual and resident size, swap, threads", status),
          process_kind("cpu", "User and system time, minor and major faults", stat),
          process_kind("io", "Bytes and calls of read and write, and the bytes that reached storage", io),
          process_kind("smaps", "PSS; anonymous, huge, lazily freed and swapped pages", smaps)};
}

}  // namespace mprofiler::tracer
