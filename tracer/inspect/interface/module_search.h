// Looks for an allocator's variables in one module, which may have no symbols and whose file may be gone.
#pragma once

#include <functional>

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer {

class ModuleSearch {
 public:
  ModuleSearch(const InspectedProcess& process, const MappedModule& module) : process_(&process), module_(&module) {}

  // The module that exports `marker`. Failing that, one whose file's name starts so: in a core, the exports of a
  // library whose file is gone cannot be read. Null if there is none.
  static const MappedModule* find_library(const InspectedProcess& process, std::string_view marker,
                                          std::string_view file_name);

  const InspectedProcess& process() const { return *process_; }
  const MappedModule& module() const { return *module_; }
  const std::string& path() const { return module_->code_mapping.name; }

  // The address of an export, or else of a function or variable in the file's symbol table. 0 if there is none.
  uint64_t symbol(std::string_view name) const;
  // The code of a library. In a program that has symbols, only the stretch with the functions that `is_wanted` names.
  AddressSpan code(bool (*is_wanted)(std::string_view name)) const;
  bool has_section(std::string_view name) const;
  // Its read-only data.
  std::string_view constants() const;
  bool has_text(std::string_view text) const { return constants().find(text) != std::string_view::npos; }

  enum class Part : uint8_t { initialised, all };
  // The address of the first word of its written data that matches. 0 if there is none.
  uint64_t find_word(Part part, const std::function<bool(uint64_t address, uint64_t word)>& matches) const;
  // If some of its data cannot be read, the end of a sentence that says why.
  std::optional<std::string> why_data_is_unreadable() const;

 private:
  const ElfFile* file() const;

  const InspectedProcess* process_;
  const MappedModule* module_;
  mutable bool has_tried_file_ = false;
  mutable std::optional<ElfFile> file_;
  mutable std::optional<std::string_view> constants_;
  mutable std::string constants_from_memory_;
};

}  // namespace mprofiler::tracer
