// Names a futex by where it lies. One in a heap block is left to the analyzer, which knows who allocated it.
#pragma once

#include "tracer/sources/waits/watched_processes.h"

namespace mprofiler::tracer {

class LockNames {
 public:
  LockNames(Recording& recording, WatchedProcesses& processes) : recording_(recording), processes_(processes) {}

  // Fills in `place` and `name` from `address`, and in shared memory also `inode` and `number`.
  void name(WatchedProcess& process, logformat::WaitResource& futex);

 private:
  struct Variable {
    uint64_t address = 0, size = 0;
    std::string symbol;
  };

  const std::vector<Variable>& variables_of(const ModuleFile& module);
  bool name_in_module(const WatchedProcess& process, logformat::WaitResource& futex);

  Recording& recording_;
  WatchedProcesses& processes_;
  std::map<logformat::ModuleId, std::vector<Variable>> variables_;  // each ascending
};

}  // namespace mprofiler::tracer
