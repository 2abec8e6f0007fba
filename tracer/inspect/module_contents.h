// What the file of a module says about the allocators in it. Addresses are the file's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "tracer/os/elf_file.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

class ModuleContents {
 public:
  // `elf` must outlive it.
  explicit ModuleContents(const ElfFile& elf);

  const ElfFile& elf() const { return elf_; }

  // Empty if there is no such function. Names that cannot be an allocator's, such as a method's, are not known.
  AddressSpan function(std::string_view name) const;
  // What stands before `ending` in the names of functions.
  std::vector<std::string> prefixes_of(std::string_view ending) const;

  // The symbols of the function that starts there.
  std::vector<ElfFile::Symbol> functions_at(uint64_t address) const;

  // Whether the debug information, if there is any, shows that the compiler has inlined calls of the function.
  bool is_inlined_somewhere(AddressSpan function) const;

 private:
  const ElfFile& elf_;
  const std::vector<ElfFile::Symbol> symbols_;
  absl::flat_hash_map<std::string_view, ElfFile::Symbol> functions_;
  std::vector<uint64_t> addresses_;  // of symbols_; searching these a few times costs less than indexing them
};

// Whether the module's read-only data holds `text`.
bool has_text(const ElfFile& elf, std::string_view text);

}  // namespace mprofiler::tracer
