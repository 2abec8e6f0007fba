// Measures one process's share of the memory of a service, and adds the details to the log.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "logformat/log/log_writer.h"
#include "logformat/log/service_records.h"
#include "tracer/os/proc_files.h"

namespace mprofiler::tracer {

struct MeteredProcess {
  pid_t pid = 0;
  logformat::ProcessShare share;  // the caller fills in `process` and `sample`
  std::vector<uint64_t> stack_addresses;
  uint64_t heap_start = 0;  // a fork keeps it, and an exec chooses another at random
  pid_t forked_from = 0;    // its parent, unless it has called exec since
};

class ProcessMeter {
 public:
  explicit ProcessMeter(logformat::LogWriter& log) : log_(log) {}

  // Empty if the process is gone.
  std::optional<MeteredProcess> measure(pid_t pid);

 private:
  bool is_shared_memory(pid_t id, const MapsLine& line);
  bool is_written_in_go(pid_t id);
  uint64_t end_of_variables(pid_t id, const MapsLine& data);
  uint32_t index_of_name(const std::string& name);
  void add_named_mapping(pid_t id, const SmapsEntry& mapping, logformat::ProcessPages& pages);

  logformat::LogWriter& log_;
  absl::flat_hash_map<std::string, uint32_t> names_;
  absl::flat_hash_map<dev_t, bool> is_tmpfs_;
  absl::flat_hash_map<std::string, bool> is_go_;  // by program
  // By device and inode: the offset at which a module's last segment would end if all of it were in the file.
  absl::flat_hash_map<std::pair<dev_t, uint64_t>, uint64_t> module_ends_;
};

}  // namespace mprofiler::tracer
