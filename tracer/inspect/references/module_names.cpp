#include "tracer/inspect/references/module_names.h"

#include <gelf.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

std::vector<ElfFile::Symbol> by_address(std::vector<ElfFile::Symbol> symbols) {
  std::ranges::sort(symbols, {}, [](const ElfFile::Symbol& symbol) { return std::pair(symbol.address, symbol.rank); });
  return symbols;
}

uint64_t padded_thread_storage(const ElfFile& file) {
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(file.get(), index, &header) != nullptr; ++index) {
    if (header.p_type != PT_TLS) continue;
    const uint64_t alignment = std::max<uint64_t>(header.p_align, 1);
    return (header.p_memsz + alignment - 1) / alignment * alignment;
  }
  return 0;
}

}  // namespace

ModuleNames::ModuleNames(const InspectedProcess& process, const MappedModule& module, const DebugSearch& search)
    : file_(process.open_file(module)), unwind_table_(process.open_file(module)) {
  if (!file_) return;
  thread_storage_bytes_ = padded_thread_storage(*file_);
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
