#include "tracer/sources/perf/code_maps.h"

#include "tracer/os/process_tree.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

void CodeMaps::read_process(pid_t pid) {
  std::vector<MapsLine> maps;
  for (const pid_t tid : thread_ids_of(pid)) {
    processes_[pid].threads.insert(tid);
    if (maps.empty()) maps = read_maps(tid);
  }
  for (const MapsLine& line : maps) {
    if (line.is_executable) add_mapping(pid, line);
  }
}

void CodeMaps::follow(const PerfRecord& record) {
  if (record.type == PERF_RECORD_LOST) {
    std::vector<pid_t> pids;
    for (const auto& [pid, process] : processes_) pids.push_back(pid);
    for (const pid_t pid : with_all_descendants(pids)) read_process(pid);
  } else if (record.type == PERF_RECORD_MMAP) {
    add_mapping(record.pid, {.start = record.address,
                             .end = record.address + record.length,
                             .offset = record.offset,
                             .name = std::string(record.name)});
  } else if (record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    processes_[record.pid] = {.threads = {record.tid}};
  } else if (record.type == PERF_RECORD_FORK) {
    if (record.pid != record.parent) {
      Process child{.by_end = processes_[record.parent].by_end};
      processes_[record.pid] = std::move(child);
    }
    processes_[record.pid].threads.insert(record.tid);
  } else if (record.type == PERF_RECORD_EXIT) {
    Process& process = processes_[record.pid];
    process.threads.erase(record.tid);
    if (process.threads.empty()) processes_.erase(record.pid);
  }
}

void CodeMaps::add_mapping(pid_t pid, const MapsLine& line) {
  auto& by_end = processes_[pid].by_end;
  // A mapping can replace the middle of an older one, as a patch of one page does.
  for (auto old = by_end.upper_bound(line.start); old != by_end.end() && old->second.start < line.end;) {
    const AddressSpace::LoadedFile was = old->second;
    old = by_end.erase(old);
    if (was.start < line.start) by_end[line.start] = {was.start, line.start, was.bias, was.file};
    if (was.end > line.end) by_end[was.end] = {line.end, was.end, was.bias, was.file};
  }
  const bool is_file = line.name.starts_with('/') && !line.name.starts_with("//");
  if (!is_file && line.name != "[vdso]") return;
  AddressSpace opener(pid, recording_.modules(), recording_.stacks());
  opener.add_mapped(line);
  const AddressSpace::LoadedFile* loaded = opener.find(line.start);
  if (loaded != nullptr) by_end[line.end] = {line.start, line.end, loaded->bias, loaded->file};
}

const AddressSpace::LoadedFile* CodeMaps::find(pid_t pid, uint64_t address) const {
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return nullptr;
  const auto found = process->second.by_end.upper_bound(address);
  return found != process->second.by_end.end() && found->second.start <= address ? &found->second : nullptr;
}

}  // namespace mprofiler::tracer
