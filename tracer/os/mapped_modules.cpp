#include "tracer/os/mapped_modules.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// The process may have written anything into its tables.
constexpr uint32_t kMostTableEntries = 1 << 12;

uint64_t auxiliary_value(const std::string& vector, uint64_t type) {
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(&entry, vector.data() + at, sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return 0;
}

std::optional<MappedModule> read_module(const Memory& memory, uint64_t start, const MapsLine& code) {
  const auto header = memory.read<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  std::vector<Elf64_Phdr> segments(header->e_phnum);
  if (!memory.read(start + header->e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr))) return std::nullopt;
  const auto first = std::ranges::find(segments, PT_LOAD, &Elf64_Phdr::p_type);
  if (first == segments.end()) return std::nullopt;

  MappedModule module{.code_mapping = code, .extent = {start, start}, .bias = start - first->p_vaddr + first->p_offset};
  std::vector<AddressSpan> loaded;
  for (const Elf64_Phdr& segment : segments) {
    const AddressSpan span{module.bias + segment.p_vaddr, module.bias + segment.p_vaddr + segment.p_memsz};
    if (segment.p_type == PT_LOAD) loaded.push_back(span);
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) module.code_end = span.end;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) module.writable.push_back(span);
    if (segment.p_type == PT_DYNAMIC) module.dynamic_section = span.start;
    if (segment.p_type == PT_GNU_EH_FRAME) module.unwind_index = span;
    if (segment.p_type == PT_NOTE && segment.p_align == 4) module.notes.push_back(span);
  }
  for (const AddressSpan& span : loaded) {
    module.extent.end = std::max(module.extent.end, span.end);
    if (span.contains(module.unwind_index.start)) module.unwind_segment = span;
  }
  return module.extent.contains(code.start) ? std::optional(module) : std::nullopt;
}

std::map<int64_t, uint64_t> read_table_addresses(const Memory& memory, const MappedModule& module) {
  std::map<int64_t, uint64_t> tables;
  for (uint32_t index = 0; module.dynamic_section != 0 && index < kMostTableEntries; ++index) {
    const auto entry = memory.read<Elf64_Dyn>(module.dynamic_section + index * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    // The loader relocates these in place, unless it has yet to run or the section is read-only.
    tables[entry->d_tag] = entry->d_un.d_ptr + (module.extent.contains(entry->d_un.d_ptr) ? 0 : module.bias);
  }
  return tables;
}

// The symbols that may be called `name`.
std::vector<uint32_t> hash_chain(const Memory& memory, std::map<int64_t, uint64_t>& tables, std::string_view name) {
  const bool is_gnu = tables.contains(DT_GNU_HASH);
  const uint64_t table = tables[is_gnu ? DT_GNU_HASH : DT_HASH];
  const auto word = [&](uint64_t index) { return memory.read<uint32_t>(table + 4 * index).value_or(0); };
  const uint32_t bucket_count = word(0);
  std::vector<uint32_t> chain;
  if (bucket_count == 0) return chain;

  uint32_t hash = is_gnu ? 5381 : 0;
  for (const unsigned char letter : name) {
    hash = hash * (is_gnu ? 33 : 16) + letter;
    if (!is_gnu) hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint64_t buckets = is_gnu ? 4 + 2ULL * word(2) : 2;
  const uint64_t links = buckets + bucket_count - (is_gnu ? word(1) : 0);
  for (uint32_t index = word(buckets + hash % bucket_count); index != 0 && chain.size() < kMostTableEntries;) {
    chain.push_back(index);
    const uint32_t link = word(links + index);
    index = !is_gnu ? link : (link & 1) != 0 ? 0 : index + 1;
  }
  return chain;
}

// The kernel leaves the space between a loader's code and data free, and maps other things there. That is up to 2 MiB
// where the loader was linked for pages of that size, as RHEL 8's was.
AddressSpan hole_of(const MappedModule& module) {
  if (!module.is_loader || module.writable.empty()) return {};
  const uint64_t used = std::max(module.code_end, module.unwind_segment.end);
  return {page_ceil(used), page_floor(module.writable.front().start)};
}

template <class Predicate>
const MappedModule* first_module(const std::vector<MappedModule>& modules, const Predicate& predicate) {
  const auto found = std::ranges::find_if(modules, predicate);
  return found != modules.end() ? &*found : nullptr;
}

}  // namespace

AddressSpan MappedModule::find_export(const Memory& memory, std::string_view name) const {
  std::map<int64_t, uint64_t> tables = read_table_addresses(memory, *this);
  for (const uint32_t index : hash_chain(memory, tables, name)) {
    const auto symbol = memory.read<Elf64_Sym>(tables[DT_SYMTAB] + index * sizeof(Elf64_Sym));
    if (symbol && symbol->st_shndx != SHN_UNDEF &&
        memory.read_text(tables[DT_STRTAB] + symbol->st_name, name.size() + 1) == name) {
      return {bias + symbol->st_value, bias + symbol->st_value + symbol->st_size};
    }
  }
  return {};
}

MappedModules::MappedModules(pid_t id, const Memory& memory)
    : MappedModules(read_maps(id), read_proc(id, "auxv"), memory) {}

MappedModules::MappedModules(const std::vector<MapsLine>& maps, const std::string& auxiliary, const Memory& memory) {
  // Only files with code are looked into: reading a device's mapping can have effects.
  const MapsLine* head = nullptr;
  for (const MapsLine& line : maps) {
    const bool is_vdso = line.name == "[vdso]";
    const bool is_of_head = head != nullptr && head->inode == line.inode && head->name == line.name;
    // In a small file, several segments begin in the first page.
    if (line.offset == 0 && (line.inode != 0 || is_vdso) && !(is_of_head && line.is_executable)) head = &line;
    if (!line.is_executable || line.is_shared || !(is_of_head || head == &line) || at(line.start) != nullptr) continue;
    if (auto module = read_module(memory, head->start, line)) {
      module->is_program = module->extent.contains(auxiliary_value(auxiliary, AT_ENTRY));
      module->is_loader = module->extent.start == auxiliary_value(auxiliary, AT_BASE);
      module->is_vdso = is_vdso;
      // The loader can be run as a program.
      if (module->is_program && module->find_export(memory, "_rtld_global")) module->is_loader = true;
      modules_.push_back(std::move(*module));
    }
  }
}

const MappedModule* MappedModules::at(uint64_t address) const {
  return first_module(modules_, [&](const MappedModule& module) {
    return module.extent.contains(address) && !hole_of(module).contains(address);
  });
}

const MappedModule* MappedModules::program() const { return first_module(modules_, &MappedModule::is_program); }

const MappedModule* MappedModules::loader() const { return first_module(modules_, &MappedModule::is_loader); }

const MappedModule* MappedModules::exporting(const Memory& memory, std::string_view name) const {
  return first_module(modules_,
                      [&](const MappedModule& module) { return static_cast<bool>(module.find_export(memory, name)); });
}

const MappedModule* MappedModules::glibc(const Memory& memory) const {
  // dlmopen loads further copies, and those lie lower.
  for (size_t index = modules_.size(); index-- > 0;) {
    if (modules_[index].find_export(memory, "gnu_get_libc_version")) return &modules_[index];
  }
  return nullptr;
}

}  // namespace mprofiler::tracer
