#include "tracer/targets/ptrace/allocator_functions.h"

#include <absl/container/flat_hash_map.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "logformat/support/error.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {
namespace {

using logformat::Call;
using Shape = WrappedFunction::Shape;
using FindSymbol = std::function<AddressSpan(std::string_view)>;

// Of several names for one address, the first counts.
constexpr WrappedFunction kWrappedFunctions[] = {
    {"malloc", Shape::allocates, "S"},
    {"free", Shape::releases, "B", Call::free},
    {"calloc", Shape::allocates, "CS", Call::calloc},
    {"realloc", Shape::reallocates, "BS"},
    {"reallocarray", Shape::reallocates, "BCS"},
    {"memalign", Shape::allocates, "AS", Call::memalign},
    {"aligned_alloc", Shape::allocates, "AS", Call::memalign},
    {"posix_memalign", Shape::stores_result, "RAS", Call::memalign},
    {"valloc", Shape::allocates, "S", Call::memalign},
    {"pvalloc", Shape::allocates, "S", Call::memalign},
    {"free_sized", Shape::releases, "B", Call::free},
    {"free_aligned_sized", Shape::releases, "B", Call::free},
    {"malloc_trim", Shape::trims, "S"},
    {"mallopt", Shape::sets_option, "--"},

    {"mallocx", Shape::allocates, "S"},
    {"rallocx", Shape::reallocates, "BS"},
    {"xallocx", Shape::resizes_in_place, "BS"},
    {"dallocx", Shape::releases, "B", Call::free},
    {"sdallocx", Shape::releases, "B", Call::free},
    {"tc_malloc_skip_new_handler", Shape::allocates, "S"},
    {"tc_free_sized", Shape::releases, "B", Call::free},
    {"mi_malloc_small", Shape::allocates, "S"},
    {"mi_zalloc", Shape::allocates, "S", Call::calloc},
    {"mi_malloc_aligned", Shape::allocates, "SA", Call::memalign},
    {"mi_zalloc_aligned", Shape::allocates, "SA", Call::memalign},
    {"mi_realloc_aligned", Shape::reallocates, "BS"},
    {"mi_malloc", Shape::allocates, "S"},
    {"mi_calloc", Shape::allocates, "CS", Call::calloc},
    {"mi_realloc", Shape::reallocates, "BS"},
    {"mi_free", Shape::releases, "B", Call::free},

    // Only where they are the allocator's. Any other operator is seen when it calls malloc or free.
    {"_Znwm", Shape::allocates_or_throws, "S", Call::new_object},
    {"_Znam", Shape::allocates_or_throws, "S", Call::new_array},
    {"_ZnwmSt11align_val_t", Shape::allocates_or_throws, "SA", Call::new_object},
    {"_ZnamSt11align_val_t", Shape::allocates_or_throws, "SA", Call::new_array},
    {"_ZnwmRKSt9nothrow_t", Shape::allocates, "S", Call::new_object},
    {"_ZnamRKSt9nothrow_t", Shape::allocates, "S", Call::new_array},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", Shape::allocates, "SA", Call::new_object},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", Shape::allocates, "SA", Call::new_array},
    {"_ZdlPv", Shape::releases, "B", Call::delete_object},
    {"_ZdlPvm", Shape::releases, "B", Call::delete_object},
    {"_ZdlPvRKSt9nothrow_t", Shape::releases, "B", Call::delete_object},
    {"_ZdlPvSt11align_val_t", Shape::releases, "B", Call::delete_object},
    {"_ZdlPvmSt11align_val_t", Shape::releases, "B", Call::delete_object},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", Shape::releases, "B", Call::delete_object},
    {"_ZdaPv", Shape::releases, "B", Call::delete_array},
    {"_ZdaPvm", Shape::releases, "B", Call::delete_array},
    {"_ZdaPvRKSt9nothrow_t", Shape::releases, "B", Call::delete_array},
    {"_ZdaPvSt11align_val_t", Shape::releases, "B", Call::delete_array},
    {"_ZdaPvmSt11align_val_t", Shape::releases, "B", Call::delete_array},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", Shape::releases, "B", Call::delete_array},
};

std::string name_allocator(const FindSymbol& find) {
  if (find("mallocx")) return "jemalloc";
  if (find("tc_malloc")) return "tcmalloc";
  if (find("mi_malloc")) return "mimalloc";
  return find("_int_malloc") || (find("gnu_get_libc_version") && find("__libc_malloc")) ? "glibc" : "other";
}

bool has_own_operators(const std::string& allocator, const FindSymbol& find) {
  if (allocator == "jemalloc") return find("_ZL9handleOOMmb") || find("_Z13fallback_implILb0EEPvm");
  if (allocator == "tcmalloc") return find("tc_new").start == find("_Znwm").start;
  return allocator == "mimalloc" && find("mi_new").start == find("_Znwm").start;
}

ModuleAllocator collect_functions(const FindSymbol& find) {
  ModuleAllocator allocator{.name = name_allocator(find)};
  if (!find("malloc")) return allocator;
  const bool wraps_operators = has_own_operators(allocator.name, find);
  for (const WrappedFunction& function : kWrappedFunctions) {
    const AddressSpan span = find(function.name);
    const bool is_alias =
        std::ranges::any_of(allocator.functions, [&](const auto& known) { return known.second.start == span.start; });
    if (span && !is_alias && (wraps_operators || function.name[0] != '_')) {
      allocator.functions.emplace_back(&function, span);
    }
  }
  // tcmalloc's allocates when it is first called, and would be called again for that block.
  if (allocator.name == "jemalloc" || allocator.name == "mimalloc") {
    allocator.usable_size = find("malloc_usable_size").start;
  }
  allocator.thread_cleanup = find("tcache_thread_shutdown");
  if (!allocator.thread_cleanup) allocator.thread_cleanup = find("__malloc_arena_thread_freeres");
  for (const char* name : {"mmap", "munmap", "mremap", "brk", "sbrk", "syscall"}) {
    allocator.mapping_functions.push_back(find(name));
  }
  return allocator;
}

Elf_Scn* find_section(const ElfFile& elf, uint32_t type, GElf_Shdr& header) {
  Elf_Scn* section = nullptr;
  while ((section = elf_nextscn(elf.get(), section)) != nullptr) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) break;
  }
  return section;
}

bool defines_malloc(const ElfFile& elf, uint32_t table_type) {
  GElf_Shdr header;
  Elf_Data* symbols = elf_getdata(find_section(elf, table_type, header), nullptr);
  GElf_Sym symbol;
  for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
    if (symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
    if (name != nullptr && std::strcmp(name, "malloc") == 0) return true;
  }
  return false;
}

}  // namespace

ModuleAllocator find_allocator(pid_t id, const ProcessMemory& memory, const MappedModule& module) {
  if (!module.is_program) {
    if (!module.find_export(memory, "malloc")) return {};
    return collect_functions([&](std::string_view name) {
      AddressSpan span = module.find_export(memory, name);
      // A shim may have pointed the usual name at itself.
      if (span && !module.extent.contains(span.start)) span = module.find_export(memory, "__libc_" + std::string(name));
      return span;
    });
  }
  const auto elf = ElfFile::open(open_for_reading(proc_path(id, "exe")));
  if (!elf) return {};
  // Someone's static function may be called free too, so an exported or global symbol wins.
  absl::flat_hash_map<std::string_view, ElfFile::Symbol> functions;
  for (const ElfFile::Symbol& function : elf->functions()) {
    const auto [known, is_new] = functions.try_emplace(function.name, function);
    if (function.rank > known->second.rank) known->second = function;
  }
  return collect_functions([&](std::string_view name) {
    const auto found = functions.find(name);
    if (found == functions.end()) return AddressSpan();
    const uint64_t start = module.bias + found->second.address;
    return AddressSpan{start, start + found->second.size};
  });
}

bool needs_ptrace(const Descriptor& file, ring::Obstacle obstacle) {
  const bool is_static = obstacle == ring::Obstacle::static_program;
  if (obstacle != ring::Obstacle::none && !is_static) throw Error(std::string("it ") + ring::describe(obstacle));
  const auto elf = ElfFile::open(file);
  if (!elf) return false;
  if (!is_static) return defines_malloc(*elf, SHT_DYNSYM);
  if (defines_malloc(*elf, SHT_SYMTAB)) return true;
  GElf_Shdr header;
  throw Error(find_section(*elf, SHT_SYMTAB, header) == nullptr
                  ? "it is statically linked and stripped, so its malloc cannot be found; use a build with symbols, "
                    "or --no-trace"
                  : "it is statically linked and has no malloc, like most Go programs; use --no-trace");
}

}  // namespace mprofiler::tracer
