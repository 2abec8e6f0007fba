#include "tracer/sources/probes/built_in_probes.h"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <sstream>

#include "logformat/support/file.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"

namespace mprofiler::tracer {
namespace {

constexpr Column::Kind kSystemTotal = Column::Kind::total;
using Words = std::vector<std::string>;

std::string required_file(const std::string& path) {
  std::optional<std::string> text = read_file(path);
  if (!text) throw_errno("cannot read " + path);
  return std::move(*text);
}

std::vector<Words> words_by_line(const std::string& text) {
  std::vector<Words> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    lines.emplace_back();
    for (std::string word; words >> word;) lines.back().push_back(word);
  }
  return lines;
}

double number_in(const std::string& word) { return std::strtod(word.c_str(), nullptr); }

// From a file of "key value" lines; keys that it lacks are left out.
void add_named_values(ProbeSample& sample, const std::string& text, const std::map<std::string, Column>& columns) {
  for (const Words& words : words_by_line(text)) {
    const auto column = words.size() >= 2 ? columns.find(words[0]) : columns.end();
    if (column != columns.end()) sample.add(column->second, number_in(words[1]) * (words.back() == "kB" ? 1024 : 1));
  }
}

// Lines such as "some avg10=0.00 avg60=0.00 avg300=0.00 total=123", in microseconds.
void add_pressure(ProbeSample& sample, const std::string& resource, const std::string& text) {
  constexpr std::string_view kTotal = "total=";
  for (const Words& words : words_by_line(text)) {
    if (words.empty() || !words.back().starts_with(kTotal)) continue;
    sample.add({resource + '_' + words[0], "ns", kSystemTotal}, number_in(words.back().substr(kTotal.size())) * 1000);
  }
}

class MeminfoProbe final : public Probe {
  void measure(ProbeSample& sample) override {
    add_named_values(sample, required_file("/proc/meminfo"),
                     {{"MemTotal:", {"total", "bytes"}},
                      {"MemFree:", {"free", "bytes"}},
                      {"MemAvailable:", {"available", "bytes"}},
                      {"Cached:", {"cached", "bytes"}},
                      {"Dirty:", {"dirty", "bytes"}},
                      {"AnonPages:", {"anonymous", "bytes"}},
                      {"AnonHugePages:", {"huge", "bytes"}},
                      {"Slab:", {"slab", "bytes"}},
                      {"SwapFree:", {"swap_free", "bytes"}},
                      {"Committed_AS:", {"committed", "bytes"}}});
  }
  void post_process(ProbeSample& sample) override {
    const auto total = sample.find("total"), available = sample.find("available");
    if (total && available) sample.add({"used", "bytes"}, *total - *available);
  }
};

class VmstatProbe final : public Probe {
  void prepare() override {
    for (const char* name : {"pgfault", "pgmajfault", "pswpin", "pswpout", "pgscan_kswapd", "pgscan_direct",
                             "pgsteal_kswapd", "pgsteal_direct", "compact_stall", "thp_fault_alloc",
                             "thp_fault_fallback", "thp_collapse_alloc", "numa_pages_migrated", "oom_kill"}) {
      columns_[name] = {name, "", kSystemTotal};
    }
  }
  void measure(ProbeSample& sample) override { add_named_values(sample, required_file("/proc/vmstat"), columns_); }

  std::map<std::string, Column> columns_;
};

class DiskProbe final : public Probe {
  // Partitions and stacked devices would repeat what their disks show.
  void prepare() override {
    for (const std::string& name : names_in_folder("/sys/block")) {
      if (access(("/sys/block/" + name + "/device").c_str(), F_OK) == 0) disks_.push_back(name);
    }
    if (disks_.empty()) throw Error("/sys/block shows no disk");
  }
  void measure(ProbeSample& sample) override {
    constexpr double kSector = 512;
    for (const std::string& disk : disks_) {
      const std::vector<Words> lines = words_by_line(read_file("/sys/block/" + disk + "/stat").value_or(""));
      if (lines.empty() || lines[0].size() < 10) continue;
      const auto add = [&](const char* name, const char* unit, size_t field, double factor) {
        sample.add({disk + '.' + name, unit, kSystemTotal}, number_in(lines[0][field]) * factor);
      };
      add("reads", "", 0, 1);
      add("read_bytes", "bytes", 2, kSector);
      add("writes", "", 4, 1);
      add("written_bytes", "bytes", 6, kSector);
      add("busy_time", "ns", 9, 1e6);
    }
  }

  std::vector<std::string> disks_;
};

class PressureProbe final : public Probe {
  void measure(ProbeSample& sample) override {
    for (const std::string resource : {"cpu", "memory", "io"}) {
      add_pressure(sample, resource, required_file("/proc/pressure/" + resource));
    }
  }
};

class CgroupProbe final : public Probe {
 public:
  explicit CgroupProbe(pid_t pid) : pid_(pid) {}

 private:
  void prepare() override {
    // A launched target that has already ended was in the tracer's group.
    const std::string membership = read_file(proc_path(pid_, "cgroup")).value_or(required_file("/proc/self/cgroup"));
    folder_ = memory_cgroup_folder(membership, required_file("/proc/self/mountinfo"));
    is_unified_ = !folder_.empty() && read_file(folder_ + "/memory.current");
    if (!is_unified_ && (folder_.empty() || !read_file(folder_ + "/memory.usage_in_bytes"))) {
      throw Error("the process is in no control group with a memory controller");
    }
  }

  void measure(ProbeSample& sample) override {
    // The first version writes a number near 2^63 for no limit, and the second "max".
    constexpr double kNoLimit = 0x1p62;
    const auto file = [&](const char* unified, const char* legacy) {
      return required_file(folder_ + '/' + (is_unified_ ? unified : legacy));
    };
    sample.add({"usage", "bytes"}, number_in(file("memory.current", "memory.usage_in_bytes")));
    const double limit = number_in(file("memory.max", "memory.limit_in_bytes"));
    if (limit > 0 && limit < kNoLimit) sample.add({"limit", "bytes"}, limit);
    add_named_values(sample, file("memory.stat", "memory.stat"),
                     {{is_unified_ ? "anon" : "total_rss", {"anonymous", "bytes"}},
                      {is_unified_ ? "file" : "total_cache", {"file", "bytes"}}});
    add_named_values(sample, file("memory.events", "memory.oom_control"),
                     {{"high", {"throttled", "", kSystemTotal}}, {"oom_kill", {"oom_kills", "", kSystemTotal}}});
    add_pressure(sample, "memory", read_file(folder_ + "/memory.pressure").value_or(""));
  }

  pid_t pid_;
  std::string folder_;
  bool is_unified_ = false;
};

template <class SystemProbe>
ProbeKind system_kind(std::string name, std::string summary) {
  return {std::move(name), std::move(summary), ProbeKind::Group::system,
          [](const ProbeTargets&) { return std::make_unique<SystemProbe>(); }};
}

bool lists_memory(const std::string& names) { return (',' + names + ',').find(",memory,") != std::string::npos; }

}  // namespace

std::string memory_cgroup_folder(const std::string& membership, const std::string& mounts) {
  // "4:memory:/path" in the first version, which wins where both are mounted, and "0::/path" in the second.
  std::string group;
  bool is_legacy = false;
  std::istringstream lines(membership);
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (lists_memory(controllers) || (controllers.empty() && !is_legacy)) group = path;
    is_legacy |= lists_memory(controllers);
  }
  // "id parent device ROOT MOUNT_POINT options... - TYPE source OPTIONS"
  for (const Words& words : words_by_line(mounts)) {
    if (words.size() < 10) continue;
    const std::string& type = words[words.size() - 3];
    const std::string root = words[3] == "/" ? "" : words[3];
    const bool matches = is_legacy ? type == "cgroup" && lists_memory(words.back()) : type == "cgroup2";
    if (matches && !group.empty() && (group + '/').starts_with(root + '/')) return words[4] + group.substr(root.size());
  }
  return "";
}

std::vector<ProbeKind> system_probes() {
  return {system_kind<MeminfoProbe>("meminfo", "The machine's used, free and cached memory"),
          system_kind<VmstatProbe>("vmstat", "Faults, swapping, reclaim, huge pages, OOM kills"),
          system_kind<DiskProbe>("disk", "Requests, bytes and busy time of each disk"),
          system_kind<PressureProbe>("pressure", "Time that tasks stalled on CPU, memory and I/O"),
          {"cgroup", "Memory use, limit and OOM kills of the target's control group", ProbeKind::Group::system,
           [](const ProbeTargets& targets) { return std::make_unique<CgroupProbe>(targets.roots.front()); }}};
}

}  // namespace mprofiler::tracer
