#include "tracer/sources/service/service_log.h"

#include <unistd.h>

#include <algorithm>

#include "tracer/os/cgroup.h"
#include "tracer/sources/service/cgroup_charge.h"

namespace mprofiler::tracer {
namespace {

// The parent is the best relative to compare with, and after its end the eldest sibling is.
void find_relatives(std::vector<MeteredProcess>& processes) {
  absl::flat_hash_map<uint64_t, uint32_t> eldest;
  absl::flat_hash_map<std::pair<uint64_t, pid_t>, uint32_t> places;
  for (uint32_t place = 1; place <= processes.size(); ++place) {
    MeteredProcess& process = processes[place - 1];
    places[{process.heap_start, process.pid}] = place;
    const auto [first, is_eldest] = eldest.try_emplace(process.heap_start, place);
    if (is_eldest || process.heap_start == 0 || process.forked_from == 0) continue;
    const auto parent = places.find({process.heap_start, process.forked_from});
    process.share.relative = parent != places.end() ? parent->second : first->second;
  }
}

}  // namespace

void ServiceLog::add_cgroup(pid_t pid, logformat::ServiceSample& sample) {
  if (!mounts_) mounts_ = read_proc(getpid(), "mountinfo");
  const std::string folder = memory_cgroup_folder(read_proc(pid, "cgroup"), *mounts_);
  auto group = folder.empty() ? std::nullopt : read_cgroup_charge(folder);
  if (!group) return;
  if (memory_cgroup_folder(read_proc(getpid(), "cgroup"), *mounts_) == folder) {
    group->tracer_anon = status_number(getpid(), "RssAnon").value_or(0);
  }
  sample.cgroups.push_back(std::move(*group));
}

// As series, the totals reach every timeline and export.
void ServiceLog::add_series_points(const logformat::ServiceSample& sample) {
  logformat::ProcessShare sum;
  for (const logformat::ProcessShare& share : sample.processes) {
    sum.anon += share.anon;
    sum.shared += share.shared;
    sum.file += share.file;
    sum.swap += share.swap;
  }
  const std::pair<const char*, uint64_t> figures[] = {{"total", sum.pss() + sum.swap},
                                                      {"anon", sum.anon},
                                                      {"shared", sum.shared},
                                                      {"file", sum.file},
                                                      {"swap", sum.swap}};
  logformat::LogWriter& log = recording_.log();
  for (size_t index = 0; index < std::size(figures); ++index) {
    const auto [name, bytes] = figures[index];
    if (index == series_.size()) {
      series_.push_back(log.add(logformat::Series{.name = name, .source = "service", .unit = "bytes"}));
    }
    log.add(logformat::SeriesPoint{.series = series_[index], .time = sample.time, .value = static_cast<double>(bytes)});
  }
}

void ServiceLog::add(logformat::ServiceSample sample, std::vector<MeteredProcess> processes) {
  if (processes.empty()) return;
  std::ranges::sort(processes, {}, [](const MeteredProcess& process) { return process.share.process; });
  find_relatives(processes);
  for (const MeteredProcess& process : processes) sample.processes.push_back(process.share);
  add_cgroup(processes.front().pid, sample);
  sample.time = recording_.now();
  sample.position = recording_.log().event_count();
  recording_.log().add(sample);
  if (recording_.settings().traces_allocations) add_series_points(sample);
}

}  // namespace mprofiler::tracer
