#include "preload/elf/redirect.h"

#include <sys/mman.h>

#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

// Stores words into a module, lifting the write protection of the segments that need it for as long as it lives.
class ModuleWriter {
 public:
  explicit ModuleWriter(LoadedModule module) : module_(module) {}
  ModuleWriter(const ModuleWriter&) = delete;
  ~ModuleWriter() { protect_again(); }

  void store(uintptr_t& word, uintptr_t value) {
    if (open_.contains(address_of(&word)) || open(address_of(&word))) __atomic_store_n(&word, value, __ATOMIC_RELEASE);
  }

 private:
  bool open(uintptr_t address) {
    protect_again();
    AddressRange pages;
    int protection = 0;
    for (const Elf64_Phdr& segment : module_.segments()) {
      const uintptr_t start = page_start(module_.bias() + segment.p_vaddr);
      const uintptr_t end = module_.bias() + segment.p_vaddr + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && address >= start && address < page_start(end)) {
        pages = {start, page_start(end) - start};
        protection = PROT_READ;
        break;
      }
      if (segment.p_type == PT_LOAD && address >= start && address < end) {
        pages = {start, page_end(end) - start};
        protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                     ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    if ((protection & PROT_WRITE) != 0) return true;
    if (pages.size == 0 || system_call(SYS_mprotect, pages.start, pages.size, protection | PROT_WRITE) != 0) {
      return false;
    }
    open_ = pages;
    protection_ = protection;
    return true;
  }

  void protect_again() {
    if (open_.size != 0) system_call(SYS_mprotect, open_.start, open_.size, protection_);
    open_ = {};
  }

  LoadedModule module_;
  AddressRange open_;
  int protection_ = 0;
};

void redirect_slots(LoadedModule module, const Elf64_Rela* relocation, size_t bytes,
                    std::span<const Redirection> redirections) {
  const auto* symbols = module.dynamic_pointer<const Elf64_Sym>(DT_SYMTAB);
  const auto* names = module.dynamic_pointer<const char>(DT_STRTAB);
  ModuleWriter writer(module);
  const size_t relocation_count = bytes / sizeof *relocation;
  for (const Elf64_Rela* end = relocation + relocation_count; relocation != end; ++relocation) {
    if (!stores_symbol_address(ELF64_R_TYPE(relocation->r_info)) || relocation->r_offset % 8 != 0) continue;
    auto& slot = at_address<uintptr_t>(module.bias() + relocation->r_offset);
    for (const Redirection& redirection : redirections) {
      if (slot == redirection.from &&
          are_equal(names + symbols[ELF64_R_SYM(relocation->r_info)].st_name, redirection.name)) {
        writer.store(slot, redirection.to);
      }
    }
  }
}

}  // namespace

void redirect_definitions(LoadedModule module, std::span<const Redirection> redirections) {
  ModuleWriter writer(module);
  for (const Redirection& redirection : redirections) {
    Elf64_Sym* symbol = module.find_symbol(redirection.name);
    if (symbol == nullptr || module.bias() + symbol->st_value != redirection.from) continue;
    writer.store(symbol->st_value, redirection.to - module.bias());
  }
}

void redirect_references(std::span<const Redirection> redirections) {
  const LoadedModule shim = LoadedModule::shim();
  for (LoadedModule module = LoadedModule::first(); module; module = module.next()) {
    if (module == shim) continue;
    redirect_slots(module, module.dynamic_pointer<const Elf64_Rela>(DT_RELA), module.dynamic_value(DT_RELASZ),
                   redirections);
    redirect_slots(module, module.dynamic_pointer<const Elf64_Rela>(DT_JMPREL), module.dynamic_value(DT_PLTRELSZ),
                   redirections);
  }
}

void redirect_loader_pointers(std::span<const Redirection> redirections) {
  for (LoadedModule module = LoadedModule::first(); module; module = module.next()) {
    if (!module.has_soname_prefix("ld-linux")) continue;
    ModuleWriter writer(module);
    for (const Elf64_Phdr& segment : module.segments()) {
      if (segment.p_type != PT_GNU_RELRO) continue;
      auto* const words = &at_address<uintptr_t>(module.bias() + (segment.p_vaddr + 7) / 8 * 8);
      for (uintptr_t* word = words; word != words + segment.p_memsz / 8; ++word) {
        for (const Redirection& redirection : redirections) {
          if (*word == redirection.from) writer.store(*word, redirection.to);
        }
      }
    }
  }
}

}  // namespace mprofiler::preload
