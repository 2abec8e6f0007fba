#include "tracer/inspect/module_contents.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "logformat/allocators/entry_point.h"

namespace mprofiler::tracer {

ModuleContents::ModuleContents(const ElfFile& elf) : elf_(elf), symbols_(elf.functions()) {
  addresses_.reserve(symbols_.size());
  for (const ElfFile::Symbol& function : symbols_) {
    addresses_.push_back(function.address);
    // Nested names of C++, and all of Rust's, are most of a large program's.
    if (std::strncmp(function.name, "_ZN", 3) == 0 || std::strncmp(function.name, "_R", 2) == 0) continue;
    if (strnlen(function.name, allocators::kSymbolNameBytes) == allocators::kSymbolNameBytes) continue;
    // Someone's static function may be called free too, so an exported or global symbol wins.
    const auto [known, is_new] = functions_.try_emplace(function.name, function);
    if (function.rank > known->second.rank) known->second = function;
  }
}

AddressSpan ModuleContents::function(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) return {};
  return {found->second.address, found->second.address + found->second.size};
}

std::vector<std::string> ModuleContents::prefixes_of(std::string_view ending) const {
  std::vector<std::string> prefixes;
  for (const auto& [name, function] : functions_) {
    if (name.ends_with(ending)) prefixes.emplace_back(name.substr(0, name.size() - ending.size()));
  }
  std::ranges::sort(prefixes);
  return prefixes;
}

std::vector<ElfFile::Symbol> ModuleContents::functions_at(uint64_t address) const {
  std::vector<ElfFile::Symbol> found;
  for (size_t index = 0; index < addresses_.size(); ++index) {
    if (addresses_[index] == address) found.push_back(symbols_[index]);
  }
  return found;
}

bool has_text(const ElfFile& elf, std::string_view text) {
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_PROGBITS) continue;
    if ((header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != SHF_ALLOC) continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data != nullptr && data->d_size != 0 && memmem(data->d_buf, data->d_size, text.data(), text.size()) != nullptr)
      return true;
  }
  return false;
}

bool ModuleContents::is_inlined_somewhere(AddressSpan function) const {
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr), dwarf_end);
  Dwarf_Die unit, entry, origin;
  // Clang writes no index of addresses.
  for (Dwarf_CU* next = nullptr;
       dwarf && dwarf_get_units(dwarf.get(), next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, function.start) != 1) continue;
    for (int status = dwarf_child(&unit, &entry); status == 0; status = dwarf_siblingof(&entry, &entry)) {
      if (dwarf_haspc(&entry, function.start) != 1) continue;
      Dwarf_Attribute attribute;
      if (dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute), &origin) == nullptr) return false;
      const auto stop = [](Dwarf_Die*, void*) -> int { return DWARF_CB_ABORT; };
      return dwarf_func_inline_instances(&origin, stop, nullptr) == DWARF_CB_ABORT;
    }
  }
  return false;
}

}  // namespace mprofiler::tracer
