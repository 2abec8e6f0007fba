// Which module lies where in each sampled process, as of the last perf record that was followed. For one thread.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "tracer/sources/perf/perf_record.h"
#include "tracer/symbols/address_space.h"

namespace mprofiler::tracer {

class Recording;

class CodeMaps {
 public:
  explicit CodeMaps(Recording& recording) : recording_(recording) {}

  // Takes the process as /proc shows it now.
  void read_process(pid_t pid);
  // Give it every record of process_changes_event(), in order with the samples.
  void follow(const PerfRecord& record);
  void add_mapping(pid_t pid, const MapsLine& line);

  const AddressSpace::LoadedFile* find(pid_t pid, uint64_t address) const;

 private:
  struct Process {
    std::map<uint64_t, AddressSpace::LoadedFile> by_end;
    absl::flat_hash_set<pid_t> threads;  // the first may end before the others
  };

  Recording& recording_;
  absl::flat_hash_map<pid_t, Process> processes_;
};

}  // namespace mprofiler::tracer
