#include "tracer/targets/reading_hazards.h"

#include <gelf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "tracer/os/elf_file.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/inherited_filters.h"

namespace mprofiler::tracer {
namespace {

bool imports_ptrace(pid_t pid) {
  const auto program = ElfFile::open(open_for_reading(proc_path(pid, "exe")));
  if (!program) return false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(program->get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(program->get(), header.sh_link, symbol.st_name);
      if (name != nullptr && std::string_view(name) == "ptrace") return true;
    }
  }
  return false;
}

}  // namespace

std::optional<std::string> why_not_to_read() {
  static const bool kCanRead = may_call_here(SYS_get_robust_list) && may_call_here(SYS_process_vm_readv);
  if (kCanRead) return std::nullopt;
  return "a seccomp filter forbids mprofiler to call get_robust_list or process_vm_readv";
}

std::optional<std::string> why_not_to_pause(pid_t pid, bool is_attached) {
  static const bool kHasPtrace = may_call_here(SYS_ptrace);
  if (!kHasPtrace) return "a seccomp filter forbids mprofiler to call ptrace";
  // Whoever attaches has accepted a pause, and the attach has checked its filters.
  if (is_attached) return std::nullopt;
  // A thread that is paused in a timed wait resumes it with restart_syscall.
  if (has_own_seccomp_filter(pid)) return "its seccomp filter might not let it resume after a pause";
  // A process can have only one tracer, so the parent's attempt would fail during a pause.
  if (const pid_t parent = parent_of(pid); parent != getpid() && imports_ptrace(parent)) {
    return "its parent may want to trace it";
  }
  return std::nullopt;
}

}  // namespace mprofiler::tracer
