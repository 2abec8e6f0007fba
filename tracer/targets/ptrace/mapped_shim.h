// Maps and relocates the shim in a process that has no loader.
#pragma once

#include <map>

#include "tracer/os/elf_file.h"
#include "tracer/targets/ptrace/borrowed_thread.h"

namespace mprofiler::tracer {

// Every call throws Error on failure. What is mapped by then does no harm.
class MappedShim {
 public:
  // The address of one of the program's variables, or 0. For functions, the shim has stand-ins.
  using FindSymbol = std::function<uint64_t(std::string_view)>;

  // `path` is as the process of `tid`, which is the borrowed thread, sees it.
  MappedShim(BorrowedThread& thread, pid_t tid, const std::string& path);

  void relocate(const ProcessMemory& memory, const FindSymbol& find_in_program) const;

  uint64_t bias() const { return bias_; }
  uint64_t dynamic_section() const { return dynamic_section_; }
  // The export that is meant for static programs, or else the plain one.
  uint64_t address_of(std::string_view name) const;

 private:
  void map_segments(BorrowedThread& thread, uint64_t descriptor);
  uint64_t find_export(std::string_view name) const;

  std::optional<ElfFile> elf_;
  uint64_t bias_ = 0, dynamic_section_ = 0;
  Elf64_Phdr data_{};
  std::map<std::string, uint64_t, std::less<>> exports_;
};

}  // namespace mprofiler::tracer
