// The relocations that a linker makes for the shim, and where thread-local variables lie.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>

namespace mprofiler::tracer {

// The word to store, given the address of its symbol. Empty for any other type.
inline std::optional<uint64_t> relocated_word(const Elf64_Rela& relocation, uint64_t bias, uint64_t symbol) {
  switch (ELF64_R_TYPE(relocation.r_info)) {
    case R_X86_64_RELATIVE:
      return bias + relocation.r_addend;
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
      return symbol + relocation.r_addend;
    default:
      return std::nullopt;
  }
}

// A program's thread-local data ends at the thread's register. This gives the distance from there to its start.
inline int64_t thread_data_offset(const Elf64_Phdr& segment) {
  const uint64_t alignment = segment.p_align > 1 ? segment.p_align : 1;
  return -static_cast<int64_t>((segment.p_memsz + alignment - 1) / alignment * alignment);
}

}  // namespace mprofiler::tracer
