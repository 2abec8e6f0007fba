#include "tracer/symbols/module_symbols.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "tracer/symbols/demangle.h"
#include "tracer/symbols/elf_sections.h"

namespace mprofiler::tracer {

ModuleSymbols::ModuleSymbols(const logformat::Module& module, std::optional<ElfFile> binary, const DebugSearch& search)
    : binary_(std::move(binary)) {
  if (binary_) {
    add_functions(*binary_);
    read_dwarf(*binary_, {module, module.path, search});
  }
  if (!dwarf_) debug_ = find_debug_file(module, binary_ ? &*binary_ : nullptr, search);
  if (debug_.file) {
    add_functions(*debug_.file);
    read_dwarf(*debug_.file, {module, debug_.path, search});
  }
  if (dwarf_) {
    debug_.refused.clear();
  } else {
    for (const UnusableFile& file : debug_.unreadable) report_missing_lines(file, module.path);
    if (binary_) read_embedded_symbols(module.path);
  }
  std::sort(functions_.begin(), functions_.end(), [](const ElfFile::Symbol& a, const ElfFile::Symbol& b) {
    return std::tie(a.address, a.rank) < std::tie(b.address, b.rank);
  });
}

void ModuleSymbols::add_functions(const ElfFile& file) {
  const std::vector<ElfFile::Symbol> functions = file.functions();
  functions_.insert(functions_.end(), functions.begin(), functions.end());
}

void ModuleSymbols::read_dwarf(const ElfFile& file, const DwarfOrigin& origin) {
  try {
    if (file.has_debug_info()) dwarf_.emplace(file, origin, problems_);
  } catch (const Error& error) {
    report_missing_lines({origin.path, error.what()}, origin.module.path);
  }
}

void ModuleSymbols::read_embedded_symbols(const std::string& path) {
  try {
    embedded_ = embedded_symbol_file(*binary_);
    if (embedded_) add_functions(*embedded_);
  } catch (const Error& error) {
    problems_.push_back(fmt::format("cannot read the symbols of {}: {}", path, error.what()));
  }
}

void ModuleSymbols::report_missing_lines(const UnusableFile& file, const std::string& module_path) {
  problems_.push_back(
      fmt::format("cannot read the debug information in {}: {}; stacks in {} lack lines and inlined calls", file.path,
                  file.reason, module_path));
}

std::vector<logformat::SourceLocation> ModuleSymbols::locate(uint64_t address) {
  std::vector<logformat::SourceLocation> locations;
  if (dwarf_) locations = dwarf_->locate(address);
  const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                          [&](const ElfFile::Symbol& function) { return function.address <= address; });
  if (after != functions_.begin() && address - after[-1].address < after[-1].size) {
    if (locations.empty()) locations.emplace_back();
    std::string& name = locations.back().function;
    // For a function with internal linkage, only the symbol has the full signature.
    const std::string_view symbol = after[-1].name;
    if (name.empty() || (symbol.starts_with("_Z") && !name.ends_with(')') && !name.ends_with(" const"))) {
      name = demangle(symbol);
    }
  }
  std::erase_if(locations, [](const logformat::SourceLocation& at) { return at.function.empty(); });
  return locations;
}

}  // namespace mprofiler::tracer
