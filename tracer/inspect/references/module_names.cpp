#include "tracer/inspect/references/module_names.h"

#include <gelf.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

std::vector<ElfFile::Symbol> by_address(std::vector<ElfFile::Symbol> symbols) {
  std::ranges::sort(symbols, {}, [](const ElfFile::Symbol& symbol) { return std::pair(symbol.address, symbol.rank); });
  return symbols;
}

ModuleNames::ThreadStorage thread_storage_of(const ElfFile& file) {
  for (const Elf64_Phdr& segment : file.program_headers()) {
    if (segment.p_type == PT_TLS) return {.offset = thread_data_offset(segment), .bytes = segment.p_memsz};
  }
  return {};
}

}  // namespace

ModuleNames::ModuleNames(const InspectedProcess& process, const MappedModule& module, const DebugSearch& search)
    : file_(process.open_file(module)), unwind_table_(process.open_file(module)) {
  if (!file_) return;
  thread_storage_ = thread_storage_of(*file_);
  if (!file_->has_section(".symtab")) {
    auto debug = find_debug_file({.path = module.code_mapping.name, .build_id = file_->build_id()}, &*file_, search);
    if (debug.file && debug.file->has_section(".symtab")) file_ = std::move(debug.file);
  }
  variables_ = by_address(file_->variables());
  functions_ = by_address(file_->functions());
  thread_variables_ = by_address(file_->thread_variables());
}

const char* ModuleNames::name_at(const std::vector<ElfFile::Symbol>& symbols, uint64_t address) {
  const auto above = std::ranges::upper_bound(symbols, address, {}, &ElfFile::Symbol::address);
  return above != symbols.begin() && address - above[-1].address < above[-1].size ? above[-1].name : nullptr;
}

}  // namespace mprofiler::tracer
