// Which module lies where in one process, as of now. For one thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "tracer/os/proc_files.h"
#include "tracer/symbols/stack_interner.h"

namespace mprofiler::tracer {

// A module as the loader knows it.
struct AnnouncedModule {
  std::string name;
  uint64_t bias = 0;
  uint64_t inside = 0;                      // any address in it
  uint64_t first_start = 0, first_end = 0;  // of its first mapping; zeros if that is unknown
};

class AddressSpace {
 public:
  struct LoadedFile {
    uint64_t start = 0, end = 0, bias = 0;
    const ModuleFile* file = nullptr;
  };

  AddressSpace(pid_t pid, ModuleFiles& files, StackInterner& stacks) : pid_(pid), files_(files), stacks_(stacks) {}

  // Each replaces what it overlaps. `program` stands for an empty name.
  void add_loaded(const std::vector<AnnouncedModule>& modules, const std::string& program);
  // The module of an executable mapping.
  void add_mapped(const MapsLine& line);

  const LoadedFile* find(uint64_t address) const;

  // The frame of the instruction at `address`, if that lies in a module. For a return address, pass it minus one.
  std::optional<logformat::FrameId> frame_at(uint64_t address);
  // Moves whenever an address may have come to mean other code.
  uint32_t generation() const { return generation_; }

 private:
  bool add_by_first_mapping(const AnnouncedModule& module);
  void add_by_maps(const std::vector<MapsLine>& maps, const std::string& name, uint64_t bias, uint64_t inside);
  const ModuleFile& open_mapped(const MapsLine& line);
  void place(const ModuleFile& file, uint64_t bias, uint64_t start, uint64_t end);

  pid_t pid_;
  ModuleFiles& files_;
  StackInterner& stacks_;
  std::map<uint64_t, LoadedFile> by_end_;
  absl::flat_hash_map<uint64_t, logformat::FrameId> frames_;
  uint32_t generation_ = 0;
};

}  // namespace mprofiler::tracer
