#pragma once

#include <map>

#include "tracer/inspect/interface/inspected_process.h"
#include "tracer/symbols/debug_search.h"
#include "tracer/unwind/frame_rules.h"

namespace mprofiler::tracer {

// The symbols and unwind tables of one module. Addresses are the file's.
class ModuleNames {
 public:
  struct ThreadStorage {
    int64_t offset = 0;  // from the thread's register, if the module is a program
    uint64_t bytes = 0;
  };

  ModuleNames(const InspectedProcess& process, const MappedModule& module, const DebugSearch& search);

  // Each is the symbol as the file spells it, or null if none covers the address.
  const char* variable_at(uint64_t address) const { return name_at(variables_, address); }
  const char* function_at(uint64_t address) const { return name_at(functions_, address); }
  const char* thread_variable_at(uint64_t offset) const { return name_at(thread_variables_, offset); }
  ThreadStorage thread_storage() const { return thread_storage_; }
  const FrameRule* rule_at(uint64_t address) { return unwind_table_.rule_at(address); }

 private:
  static const char* name_at(const std::vector<ElfFile::Symbol>& symbols, uint64_t address);

  std::optional<ElfFile> file_;  // with the most symbols
  std::vector<ElfFile::Symbol> variables_, functions_, thread_variables_;
  ThreadStorage thread_storage_;
  UnwindTable unwind_table_;
};

// Reads each module when it is first needed.
class ModuleCatalogue {
 public:
  explicit ModuleCatalogue(DebugSearch search) : search_(std::move(search)) {}

  ModuleNames& of(const InspectedProcess& process, const MappedModule& module) {
    const MapsLine& file = module.code_mapping;
    return modules_.try_emplace({file.inode, file.name}, process, module, search_).first->second;
  }

 private:
  DebugSearch search_;
  std::map<std::pair<uint64_t, std::string>, ModuleNames> modules_;
};

}  // namespace mprofiler::tracer
