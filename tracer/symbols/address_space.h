// Which module lies where in one process, as of now. For one thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "tracer/os/proc_files.h"
#include "tracer/symbols/stack_interner.h"

namespace mprofiler::tracer {

class AddressSpace {
 public:
  struct LoadedFile {
    uint64_t start = 0, end = 0, bias = 0;
    const ModuleFile* file = nullptr;
  };

  AddressSpace(pid_t pid, ModuleFiles& files, StackInterner& stacks) : pid_(pid), files_(files), stacks_(stacks) {}

  // A module that the loader knows as `name`; `inside` is any address in it. It replaces what it overlaps.
  // `maps` may be empty, if the process does not let them be read.
  void add_loaded(const std::vector<MapsLine>& maps, const std::string& name, uint64_t bias, uint64_t inside);
  // The module of an executable mapping.
  void add_mapped(const MapsLine& line);

  const LoadedFile* find(uint64_t address) const;

  // The frame of the instruction at `address`. For a return address, pass it minus one.
  logformat::FrameId frame_at(uint64_t address);

 private:
  const ModuleFile& open_mapped(const MapsLine& line);
  void place(const ModuleFile& file, uint64_t bias, uint64_t start, uint64_t end);

  pid_t pid_;
  ModuleFiles& files_;
  StackInterner& stacks_;
  std::map<uint64_t, LoadedFile> by_end_;
  absl::flat_hash_map<uint64_t, logformat::FrameId> frames_;
};

}  // namespace mprofiler::tracer
