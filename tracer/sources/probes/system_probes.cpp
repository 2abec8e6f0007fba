#include "tracer/sources/probes/probe_kinds.h"

#include <unistd.h>

#include <cstdlib>
#include <iterator>
#include <map>
#include <sstream>

#include "logformat/support/file.h"
#include "tracer/os/cgroup.h"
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
    lines.emplace_back(std::istream_iterator<std::string>(words), std::istream_iterator<std::string>());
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

void measure_meminfo(ProbeSample& sample) {
  const std::string text = required_file("/proc/meminfo");
  add_named_values(sample, text,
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
  const auto total = keyed_number(text, "MemTotal"), available = keyed_number(text, "MemAvailable");
  if (total && available) sample.add({"used", "bytes"}, static_cast<double>(*total) - static_cast<double>(*available));
}

void measure_vmstat(ProbeSample& sample) {
  std::map<std::string, Column> columns;
  for (const char* name : {"pgfault", "pgmajfault", "pswpin", "pswpout", "pgscan_kswapd", "pgscan_direct",
                           "pgsteal_kswapd", "pgsteal_direct", "compact_stall", "thp_fault_alloc", "thp_fault_fallback",
                           "thp_collapse_alloc", "numa_pages_migrated", "oom_kill"}) {
    columns[name] = {name, "", kSystemTotal};
  }
  add_named_values(sample, required_file("/proc/vmstat"), columns);
}

void measure_pressure(ProbeSample& sample) {
  for (const std::string resource : {"cpu", "memory", "io"}) {
    add_pressure(sample, resource, required_file("/proc/pressure/" + resource));
  }
}

using Measure = std::function<void(ProbeSample&)>;

Measure prepare_disks(pid_t /*target*/) {
  // Partitions and stacked devices would repeat what their disks show.
  std::vector<std::string> disks = names_in_folder("/sys/block");
  std::erase_if(disks,
                [](const std::string& name) { return access(("/sys/block/" + name + "/device").c_str(), F_OK) != 0; });
  if (disks.empty()) throw Error("/sys/block shows no disk");
  return [disks](ProbeSample& sample) {
    constexpr double kSector = 512;
    for (const std::string& disk : disks) {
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
  };
}

Measure prepare_cgroup(pid_t target) {
  // A launched target that has already ended was in the tracer's group.
  const std::string membership = read_file(proc_path(target, "cgroup")).value_or(required_file("/proc/self/cgroup"));
  const std::string folder = memory_cgroup_folder(membership, required_file("/proc/self/mountinfo"));
  const bool is_unified = !folder.empty() && read_file(folder + "/memory.current");
  if (!is_unified && (folder.empty() || !read_file(folder + "/memory.usage_in_bytes"))) {
    throw Error("the process is in no control group with a memory controller");
  }
  return [=](ProbeSample& sample) {
    // The first version writes a number near 2^63 for no limit, and the second "max".
    constexpr double kNoLimit = 0x1p62;
    const auto file = [&](const char* unified, const char* legacy) {
      return required_file(folder + '/' + (is_unified ? unified : legacy));
    };
    sample.add({"usage", "bytes"}, number_in(file("memory.current", "memory.usage_in_bytes")));
    const double limit = number_in(file("memory.max", "memory.limit_in_bytes"));
    if (limit > 0 && limit < kNoLimit) sample.add({"limit", "bytes"}, limit);
    add_named_values(sample, file("memory.stat", "memory.stat"),
                     {{is_unified ? "anon" : "total_rss", {"anonymous", "bytes"}},
                      {is_unified ? "file" : "total_cache", {"file", "bytes"}}});
    add_named_values(sample, file("memory.events", "memory.oom_control"),
                     {{"high", {"throttled", "", kSystemTotal}}, {"oom_kill", {"oom_kills", "", kSystemTotal}}});
    add_pressure(sample, "memory", read_file(folder + "/memory.pressure").value_or(""));
  };
}

// `find_measure` looks once for what there is to read.
ProbeKind system_kind(std::string name, std::string summary, Measure (*find_measure)(pid_t target)) {
  struct SystemProbe final : Probe {
    explicit SystemProbe(std::function<Measure()> own_find) : find(std::move(own_find)) {}
    void prepare() override { read = find(); }
    void measure(ProbeSample& sample) override { read(sample); }

    std::function<Measure()> find;
    Measure read;
  };
  return {std::move(name), std::move(summary), ProbeKind::Group::system, [=](const ProbeTargets& targets) {
            return std::make_unique<SystemProbe>(std::bind_front(find_measure, targets.roots.front()));
          }};
}

}  // namespace

std::vector<ProbeKind> system_probes() {
  return {system_kind("meminfo", "The machine's used, free and cached memory",
                      [](pid_t) { return Measure(measure_meminfo); }),
          system_kind("vmstat", "Faults, swapping, reclaim, huge pages, OOM kills",
                      [](pid_t) { return Measure(measure_vmstat); }),
          system_kind("disk", "Requests, bytes and busy time of each disk", prepare_disks),
          system_kind("pressure", "Time that tasks stalled on CPU, memory and I/O",
                      [](pid_t) { return Measure(measure_pressure); }),
          system_kind("cgroup", "Memory use, limit and OOM kills of the target's control group", prepare_cgroup)};
}

}  // namespace mprofiler::tracer
