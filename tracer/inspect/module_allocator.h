// Which allocators a module holds, and where their functions are.
#pragma once

#include "logformat/allocators/entry_point.h"
#include "tracer/inspect/interface/allocator_inspector.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

struct AllocatorFunction {
  const allocators::EntryPoint* entry = nullptr;
  AddressSpan span;
  uint64_t helper = 0;  // see allocators::helper_for
  // Its blocks may come from a function that is recorded anyway, such as malloc.
  bool may_pass_on = false;
};

struct ModuleAllocator {
  enum class Kind {
    standard,       // it defines malloc
    prefixed,       // a known allocator under other names, such as je_malloc
    own_operators,  // operators new and delete of no known allocator, which do not simply call malloc
  };

  Kind kind = Kind::standard;
  std::string_view name;  // as in logformat::Process
  const AllocatorInspector* inspector = nullptr;
  bool is_replacement = false;                 // a known allocator other than glibc's
  bool is_partly_inlined = false;              // so some calls never reach its functions
  std::vector<AllocatorFunction> functions;    // malloc first; each address once
  uint64_t usable_size = 0;                    // if it is safe to call
  std::vector<AddressSpan> mapping_functions;  // mmap and its kin
  AddressSpan thread_cleanup;
};

// In the order of Kind. `bias` is added to the file's addresses.
std::vector<ModuleAllocator> find_allocators(const ElfFile& elf, uint64_t bias = 0);
// From the program's file, or a library's exports.
std::vector<ModuleAllocator> find_allocators(pid_t id, const ProcessMemory& memory, const MappedModule& module);

// The one that probably serves most calls: a program that links another allocator in leaves glibc's little to do.
// Null if there is none but a module's own operators.
const ModuleAllocator* main_allocator(const std::vector<ModuleAllocator>& allocators);

// The name of a known allocator that the file holds, going by its messages. Empty if there is none.
std::string_view allocator_by_messages(const ElfFile& elf);

}  // namespace mprofiler::tracer
