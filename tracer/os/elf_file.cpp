#include "tracer/os/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <cstring>

namespace mprofiler::tracer {

ElfFile::ElfFile() : elf_(nullptr, elf_end) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
}

std::optional<ElfFile> ElfFile::open(const Descriptor& file) {
  ElfFile opened;
  opened.file_ = Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  if (opened.file_) opened.elf_.reset(elf_begin(opened.file_.get(), ELF_C_READ, nullptr));
  return elf_kind(opened.get()) == ELF_K_ELF ? std::optional(std::move(opened)) : std::nullopt;
}

std::optional<ElfFile> ElfFile::from_bytes(std::vector<char> bytes) {
  ElfFile opened;
  opened.bytes_ = std::move(bytes);
  opened.elf_.reset(elf_memory(opened.bytes_.data(), opened.bytes_.size()));
  return elf_kind(opened.get()) == ELF_K_ELF ? std::optional(std::move(opened)) : std::nullopt;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(get(), &bytes);
  const auto* first = static_cast<const uint8_t*>(bytes);
  return size > 0 ? fmt::format("{:02x}", fmt::join(first, first + size, "")) : "";
}

std::vector<Elf64_Phdr> ElfFile::program_headers() const {
  std::vector<Elf64_Phdr> headers;
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(get(), index, &header) != nullptr; ++index) headers.push_back(header);
  return headers;
}

std::vector<ElfFile::Segment> ElfFile::load_segments() const {
  std::vector<Segment> segments;
  for (const Elf64_Phdr& header : program_headers()) {
    if (header.p_type != PT_LOAD) continue;
    segments.push_back({header.p_vaddr, header.p_memsz, header.p_offset, (header.p_flags & PF_X) != 0});
  }
  return segments;
}

std::vector<ElfFile::Symbol> ElfFile::functions() const {
  return symbols([](int type) { return type == STT_FUNC || type == STT_GNU_IFUNC; });
}

std::vector<ElfFile::Symbol> ElfFile::variables() const {
  return symbols([](int type) { return type == STT_OBJECT; });
}

std::vector<ElfFile::Symbol> ElfFile::thread_variables() const {
  return symbols([](int type) { return type == STT_TLS; });
}

std::vector<ElfFile::Symbol> ElfFile::symbols(bool (*is_wanted_type)(int)) const {
  std::vector<Symbol> found;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    const Elf_Data* names = elf_getdata(elf_getscn(get(), header.sh_link), nullptr);
    if (data == nullptr || names == nullptr) continue;
    // Checked once here, since elf_strptr would take longer than all the rest.
    std::string_view text(static_cast<const char*>(names->d_buf), names->d_buf != nullptr ? names->d_size : 0);
    text = text.substr(0, text.rfind('\0') + 1);
    found.reserve(found.size() + data->d_size / sizeof(GElf_Sym));
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (!is_wanted_type(GELF_ST_TYPE(symbol.st_info)) || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0 ||
          symbol.st_name >= text.size()) {
        continue;
      }
      const char* name = &text[symbol.st_name];
      const int rank = (header.sh_type == SHT_DYNSYM ? Symbol::kExportedRank : 0) + (name[0] != '_' ? 2 : 0) +
                       (GELF_ST_BIND(symbol.st_info) != STB_LOCAL ? 1 : 0);
      found.push_back({symbol.st_value, symbol.st_size, name, rank});
    }
  }
  return found;
}

Elf_Scn* ElfFile::find_section(std::string_view wanted) const {
  size_t names = 0;
  if (elf_getshdrstrndx(get(), &names) != 0) return nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* name = elf_strptr(get(), names, header.sh_name);
    if (name != nullptr && name == wanted) return section;
  }
  return nullptr;
}

ElfFile::Section ElfFile::section(std::string_view wanted) const {
  Elf_Scn* found = find_section(wanted);
  GElf_Shdr header;
  const Elf_Data* data = gelf_getshdr(found, &header) != nullptr ? elf_rawdata(found, nullptr) : nullptr;
  if (data == nullptr) return {};
  return {.address = header.sh_addr, .bytes = {static_cast<const char*>(data->d_buf), data->d_size}};
}

std::optional<ElfFile::DebugLink> ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(get(), &checksum);
  return name == nullptr ? std::nullopt : std::optional(DebugLink{name, checksum});
}

}  // namespace mprofiler::tracer
