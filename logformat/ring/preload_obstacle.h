// Whether the loader would preload the shim into a program. The tracer asks before the launch, and the shim before
// each exec, so this allocates nothing and does no I/O of its own.
#pragma once

#include <elf.h>
#include <sys/stat.h>

#include <cstdint>

#include "logformat/support/processor.h"

namespace mprofiler::ring {

enum class Obstacle : uint32_t {
  none,
  static_program,
  other_architecture,
  other_libc,
  gains_privileges,
  shim_unreadable,
  cannot_share_memory,       // the program itself says so, after its greeting
  failed_call,               // a system call that the shim needs is forbidden or missing
  loaded_by_static_program,  // of a library
};

// `read(offset, bytes, size)` fills `bytes` from the program's file or returns false.
// Anything that is not an ELF file has no obstacle: its interpreter decides.
template <class Read>
Obstacle find_obstacle(const struct stat& file, uid_t user, gid_t group, const Read& read) {
  Elf64_Ehdr header{};
  const bool is_readable = read(0, &header, sizeof header);
  if (is_readable && __builtin_memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return Obstacle::none;
  if (((file.st_mode & S_ISUID) != 0 && file.st_uid != user) ||
      ((file.st_mode & S_ISGID) != 0 && file.st_gid != group)) {
    return Obstacle::gains_privileges;
  }
  if (!is_readable) return Obstacle::none;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kElfMachine) return Obstacle::other_architecture;

  bool is_loader = false;
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!read(header.e_phoff + index * sizeof segment, &segment, sizeof segment)) return Obstacle::none;
    if (segment.p_type == PT_INTERP) {
      char start[12] = {};
      const bool is_musl =
          read(segment.p_offset, start, sizeof start) && __builtin_memcmp(start, "/lib/ld-musl", sizeof start) == 0;
      return is_musl ? Obstacle::other_libc : Obstacle::none;
    }
    // The loader can be run as a program. Unlike a static PIE, it has a soname.
    Elf64_Dyn entry{};
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof entry) {
      if (!read(segment.p_offset + at, &entry, sizeof entry) || entry.d_tag == DT_NULL) break;
      is_loader |= entry.d_tag == DT_SONAME;
    }
  }
  return is_loader ? Obstacle::none : Obstacle::static_program;
}

// Completes "PROGRAM ...".
constexpr const char* describe(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::static_program:
      return "is statically linked";
    case Obstacle::other_architecture:
      return "is a 32-bit program, or not for " MPROFILER_PROCESSOR;
    case Obstacle::other_libc:
      return "uses musl, not glibc";
    case Obstacle::gains_privileges:
      return "is setuid or setgid, so the loader ignores LD_PRELOAD";
    case Obstacle::shim_unreadable:
      return "runs as a user or under a root folder that cannot read mprofiler's recording library";
    case Obstacle::cannot_share_memory:
      return "is short of file descriptors or address space; raise `ulimit -n` or `ulimit -v`";
    case Obstacle::loaded_by_static_program:
      return "was loaded by a static program, and has a C library of its own";
    default:
      return "did not load mprofiler's recording library";
  }
}

}  // namespace mprofiler::ring
