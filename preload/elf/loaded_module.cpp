#include "preload/elf/loaded_module.h"

#include <sys/auxv.h>

#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

// Calls `matches(index)` for the symbols with the hash of `name`, and returns the first index that does, or 0.
template <class Matches>
uint32_t search_gnu_hash(const uint32_t* table, const char* name, const Matches& matches) {
  uint32_t hash = 5381;
  for (; *name != 0; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  const uint32_t bucket_count = table[0], first_symbol = table[1], bloom_filter_words = table[2];
  const uint32_t* buckets = table + 4 + 2 * bloom_filter_words;
  const uint32_t* hashes = buckets + bucket_count - first_symbol;  // by symbol; the lowest bit ends a bucket
  if (bucket_count == 0) return 0;
  for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    if ((hashes[index] | 1) == (hash | 1) && matches(index)) return index;
    if ((hashes[index] & 1) != 0) break;
  }
  return 0;
}

}  // namespace

LoadedModule LoadedModule::shim() {
  LoadedModule module = first();
  while (module && module.map_->l_ld != _DYNAMIC) module = module.next();
  return module;
}

bool LoadedModule::has_soname_prefix(const char* prefix) const {
  const uintptr_t soname = dynamic_value(DT_SONAME);
  return soname != 0 && after_prefix(dynamic_pointer<const char>(DT_STRTAB) + soname, prefix) != nullptr;
}

std::span<const Elf64_Phdr> LoadedModule::segments() const {
  if (*this == first()) return {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  if (!is_readable(bias())) return {};
  const auto& header = at_address<const Elf64_Ehdr>(bias());
  if (after_prefix(reinterpret_cast<const char*>(header.e_ident), ELFMAG) == nullptr) return {};
  if (!is_readable(bias() + header.e_phoff)) return {};
  return {&at_address<const Elf64_Phdr>(bias() + header.e_phoff), header.e_phnum};
}

AddressRange LoadedModule::extent(uint32_t flags) const {
  uintptr_t start = UINTPTR_MAX, end = 0;
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_vaddr < start) start = segment.p_vaddr;
    if ((segment.p_flags & flags) == flags && segment.p_vaddr + segment.p_memsz > end)
      end = segment.p_vaddr + segment.p_memsz;
  }
  return end == 0 ? AddressRange{} : AddressRange{bias() + start, end - start};
}

uintptr_t LoadedModule::find_note(const char* name, uint32_t type, uintptr_t after) const {
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_NOTE || segment.p_align != 4) continue;
    uintptr_t next = bias() + segment.p_vaddr;
    for (const uintptr_t end = next + segment.p_memsz; next + sizeof(Elf64_Nhdr) <= end && is_readable(next & ~7);) {
      const auto& note = at_address<const Elf64_Nhdr>(next);
      const uintptr_t own_name = next + sizeof note;
      const uintptr_t content = own_name + (note.n_namesz + 3ULL) / 4 * 4;
      next = content + (note.n_descsz + 3ULL) / 4 * 4;
      if (next <= end && content > after && note.n_type == type && note.n_namesz > length_of(name) &&
          are_equal(reinterpret_cast<const char*>(own_name), name)) {
        return content;
      }
    }
  }
  return 0;
}

uintptr_t LoadedModule::dynamic_value(int64_t tag) const {
  for (const Elf64_Dyn* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

Elf64_Sym* LoadedModule::find_symbol(const char* name) const {
  auto* symbols = dynamic_pointer<Elf64_Sym>(DT_SYMTAB);
  const auto* names = dynamic_pointer<const char>(DT_STRTAB);
  const auto* versions = dynamic_pointer<const uint16_t>(DT_VERSYM);
  if (symbols == nullptr || names == nullptr) return nullptr;
  const auto matches = [&](uint32_t index) {
    constexpr uint16_t kHiddenVersion = 0x8000;
    return symbols[index].st_shndx != SHN_UNDEF && (versions == nullptr || (versions[index] & kHiddenVersion) == 0) &&
           are_equal(names + symbols[index].st_name, name);
  };

  if (const auto* table = dynamic_pointer<const uint32_t>(DT_GNU_HASH)) {
    const uint32_t index = search_gnu_hash(table, name, matches);
    return index != 0 ? &symbols[index] : nullptr;
  }
  // The older table is rare enough that only its symbol count is used.
  const auto* table = dynamic_pointer<const uint32_t>(DT_HASH);
  for (uint32_t index = 1; table != nullptr && index < table[1]; ++index) {
    if (matches(index)) return &symbols[index];
  }
  return nullptr;
}

uintptr_t LoadedModule::find_address(const char* name) const {
  const Elf64_Sym* symbol = find_symbol(name);
  if (symbol == nullptr) return 0;
  const uintptr_t address = bias() + symbol->st_value;
  return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? reinterpret_cast<uintptr_t (*)()>(address)() : address;
}

Definition find_definition(const char* name, LoadedModule start) {
  for (LoadedModule module = start; module; module = module.next()) {
    if (module.map()->l_ld == _DYNAMIC) continue;
    if (const uintptr_t address = module.find_address(name)) return {module, address};
  }
  return {};
}

}  // namespace mprofiler::preload
