// Which allocator a module of another process holds, and where its functions are.
#pragma once

#include "logformat/allocators/entry_point.h"
#include "tracer/inspect/interface/allocator_inspector.h"

namespace mprofiler::tracer {

struct ModuleAllocator {
  std::string_view name;  // as in logformat::Process
  const AllocatorInspector* inspector = nullptr;
  bool is_replacement = false;                                                   // a known allocator other than glibc's
  std::vector<std::pair<const allocators::EntryPoint*, AddressSpan>> functions;  // malloc first; each address once
  uint64_t usable_size = 0;                                                      // if it is safe to call
  std::vector<AddressSpan> mapping_functions;                                    // mmap and its kin
  AddressSpan thread_cleanup;
};

// From the program's symbol table, or a library's exports. No functions if the module does not define malloc.
ModuleAllocator find_allocator(pid_t id, const ProcessMemory& memory, const MappedModule& module);

}  // namespace mprofiler::tracer
