// The ELF modules of another process, read from its memory. So they are found in any mount namespace, and after their
// files were replaced, as the C library's often is under a server that has run for long.
#pragma once

#include <vector>

#include "tracer/os/proc_files.h"
#include "tracer/os/process_memory.h"

namespace mprofiler::tracer {

struct AddressSpan {
  uint64_t start = 0, end = 0;

  uint64_t size() const { return end - start; }
  bool contains(uint64_t address) const { return address >= start && address < end; }
  explicit operator bool() const { return start != 0; }
};

struct MappedModule {
  MapsLine code_mapping;
  AddressSpan extent;
  uint64_t bias = 0;
  uint64_t code_end = 0;  // of the last executable segment; the rest of that page is unused
  uint64_t dynamic_section = 0;
  AddressSpan unwind_index, unwind_segment;  // .eh_frame_hdr, and the loaded segment that holds it
  std::vector<AddressSpan> notes;
  std::vector<AddressSpan> writable;  // its data and .bss
  bool is_program = false, is_loader = false, is_vdso = false;

  // A symbol that the module exports; empty if there is none. An earlier attach may have pointed it into the shim.
  AddressSpan find_export(const Memory& memory, std::string_view name) const;
};

class MappedModules {
 public:
  MappedModules() = default;
  // `id` is any live thread.
  MappedModules(pid_t id, const Memory& memory);
  // `auxiliary` is the auxiliary vector, as /proc/PID/auxv has it.
  MappedModules(const std::vector<MapsLine>& maps, const std::string& auxiliary, const Memory& memory);

  const std::vector<MappedModule>& all() const { return modules_; }

  // Each is null if there is none.
  const MappedModule* at(uint64_t address) const;
  const MappedModule* program() const;
  const MappedModule* loader() const;
  const MappedModule* exporting(const Memory& memory, std::string_view name) const;
  const MappedModule* glibc(const Memory& memory) const;

 private:
  std::vector<MappedModule> modules_;
};

}  // namespace mprofiler::tracer
