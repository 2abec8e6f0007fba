#pragma once

#include "tracer/symbols/debug_search.h"
#include "tracer/symbols/dwarf_index.h"

namespace mprofiler::tracer {

// All that is known of one module's code: DWARF where there is any, else its symbol tables.
class ModuleSymbols {
 public:
  // `binary` is the module's own file, if it is at hand.
  ModuleSymbols(const logformat::Module& module, std::optional<ElfFile> binary, const DebugSearch& search);
  ModuleSymbols(const ModuleSymbols&) = delete;
  ModuleSymbols& operator=(const ModuleSymbols&) = delete;

  // The innermost inlined function first. Empty if no function is known there: a neighbour's name would mislead.
  std::vector<logformat::SourceLocation> locate(uint64_t address);

  // Files with the right name and another build id, unless the right one was found as well.
  const std::vector<std::string>& refused_files() const { return debug_.refused; }
  // Sentences on files that could not be read, and on what is missing as a result. `locate` can find more of them.
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  void add_functions(const ElfFile& file);
  void read_dwarf(const ElfFile& file, const DwarfOrigin& origin);
  void read_embedded_symbols(const std::string& path);
  void report_missing_lines(const UnusableFile& file, const std::string& module_path);

  std::vector<std::string> problems_;
  std::optional<ElfFile> binary_;
  DebugSearchResult debug_;
  std::optional<ElfFile> embedded_;
  std::vector<ElfFile::Symbol> functions_;
  std::optional<DwarfIndex> dwarf_;
};

}  // namespace mprofiler::tracer
