// The relocations that a linker makes for the shim, and where thread-local variables lie.
#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>

namespace mprofiler::tracer {

inline std::optional<uint64_t> relocated_word(const Elf64_Rela& relocation, uint64_t bias, uint64_t symbol) {
  switch (ELF64_R_TYPE(relocation.r_info)) {
    case R_AARCH64_RELATIVE:
      return bias + relocation.r_addend;
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
      return symbol + relocation.r_addend;
    default:
      return std::nullopt;
  }
}

// A program's thread-local data starts after two words of the C library's.
inline int64_t thread_data_offset(const Elf64_Phdr& segment) {
  return static_cast<int64_t>(segment.p_align > 16 ? segment.p_align : 16);
}

}  // namespace mprofiler::tracer
