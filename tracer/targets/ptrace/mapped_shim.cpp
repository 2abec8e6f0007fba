#include "tracer/targets/ptrace/mapped_shim.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>
#include <system_error>

#include "logformat/ring/static_program.h"
#include "logformat/support/error.h"
#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

uint64_t require_success(long result, std::string_view step) {
  if (result >= 0) return result;
  throw Error(fmt::format("it cannot {} mprofiler's recording library: {}", step,
                          std::generic_category().message(static_cast<int>(-result))));
}

template <class Entry>
std::vector<Entry> table_in(const ElfFile& elf, std::string_view section) {
  const std::string_view bytes = elf.section(section).bytes;
  std::vector<Entry> table(bytes.size() / sizeof(Entry));
  bytes.copy(reinterpret_cast<char*>(table.data()), table.size() * sizeof(Entry));
  return table;
}

std::string_view dynamic_name(std::string_view names, const Elf64_Sym& symbol) {
  const std::string_view rest = names.substr(std::min<size_t>(symbol.st_name, names.size()));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

MappedShim::MappedShim(BorrowedThread& thread, pid_t tid, const std::string& path) {
  const uint64_t descriptor = require_success(
      thread.open_descriptor(SYS_openat, {static_cast<uint64_t>(AT_FDCWD), thread.place(path), O_RDONLY | O_CLOEXEC}),
      "open");
  elf_ = ElfFile::open(open_for_reading(proc_path(tid, fmt::format("fd/{}", descriptor))));
  if (!elf_ || elf_->has_section(".relr.dyn")) throw Error("mprofiler's recording library has an unknown format");
  map_segments(thread, descriptor);
  const std::string_view names = elf_->section(".dynstr").bytes;
  for (const Elf64_Sym& symbol : table_in<Elf64_Sym>(*elf_, ".dynsym")) {
    if (symbol.st_shndx != SHN_UNDEF) exports_.emplace(dynamic_name(names, symbol), bias_ + symbol.st_value);
  }
}

void MappedShim::map_segments(BorrowedThread& thread, uint64_t descriptor) {
  const std::vector<Elf64_Phdr> segments = elf_->program_headers();
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD) data_ = segment;
  }
  // What no part of the file replaces is the zeroed end of the last segment.
  bias_ = require_success(thread.system_call(SYS_mmap, {0, page_ceil(data_.p_vaddr + data_.p_memsz),
                                                        PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0ULL, 0}),
                          "map");
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_DYNAMIC) dynamic_section_ = bias_ + segment.p_vaddr;
    if (segment.p_type != PT_LOAD) continue;
    const uint64_t start = page_floor(segment.p_vaddr);
    const uint64_t protection =
        PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    require_success(thread.system_call(SYS_mmap, {bias_ + start, segment.p_vaddr + segment.p_filesz - start, protection,
                                                  MAP_PRIVATE | MAP_FIXED, descriptor, page_floor(segment.p_offset)}),
                    "map");
  }
}

void MappedShim::relocate(const ProcessMemory& memory, const FindSymbol& find_in_program) const {
  const std::vector<Elf64_Sym> symbols = table_in<Elf64_Sym>(*elf_, ".dynsym");
  const std::string_view names = elf_->section(".dynstr").bytes;
  const auto resolve = [&](const Elf64_Sym& symbol) -> uint64_t {
    const std::string_view name = dynamic_name(names, symbol);
    if (name.empty()) return 0;
    if (symbol.st_shndx != SHN_UNDEF) return bias_ + symbol.st_value;
    if (const uint64_t stand_in = find_export(name)) return stand_in;
    const uint64_t address = find_in_program(name);
    if (address == 0 && ELF64_ST_BIND(symbol.st_info) != STB_WEAK)
      throw Error(fmt::format("it cannot provide {} to mprofiler's recording library", name));
    return address;
  };

  for (const char* section : {".rela.dyn", ".rela.plt"}) {
    for (const Elf64_Rela& relocation : table_in<Elf64_Rela>(*elf_, section)) {
      const size_t index = ELF64_R_SYM(relocation.r_info);
      const auto word =
          index < symbols.size() ? relocated_word(relocation, bias_, resolve(symbols[index])) : std::nullopt;
      if (!word || !memory.write(bias_ + relocation.r_offset, bytes_of(*word))) {
        throw Error("mprofiler's recording library could not be relocated");
      }
    }
  }
  // The last page of the file goes on past the segment.
  const uint64_t end = bias_ + data_.p_vaddr + data_.p_filesz;
  if (end != page_ceil(end) && !memory.write(end, std::string(page_ceil(end) - end, '\0'))) throw Error("it has ended");
}

uint64_t MappedShim::find_export(std::string_view name) const {
  for (const std::string_view prefix : {ring::kStaticPrefix, ""}) {
    if (const auto found = exports_.find(fmt::format("{}{}", prefix, name)); found != exports_.end())
      return found->second;
  }
  return 0;
}

uint64_t MappedShim::address_of(std::string_view name) const {
  if (const uint64_t address = find_export(name)) return address;
  throw Error(fmt::format("mprofiler's recording library lacks {}", name));
}

}  // namespace mprofiler::tracer
