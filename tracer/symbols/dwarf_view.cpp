#include "tracer/symbols/dwarf_view.h"

#include <vector>

#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

// Section 0 is null in every ELF file, and section 1 holds the names.
constexpr size_t kFirstDwarfSection = 2;

// Each section is one byte long, since libdw passes over empty ones.
std::string image_with_names_of(const DwarfSections& sections) {
  const size_t names_offset = sizeof(Elf64_Ehdr) + (kFirstDwarfSection + sections.size()) * sizeof(Elf64_Shdr);
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> headers(kFirstDwarfSection);
  for (const auto& section : sections) {
    Elf64_Shdr& header = headers.emplace_back();
    header.sh_name = names.size();
    header.sh_type = SHT_PROGBITS;
    header.sh_offset = names_offset;
    header.sh_size = 1;
    names += section.first + '\0';
  }
  headers[1].sh_type = SHT_STRTAB;
  headers[1].sh_offset = names_offset;
  headers[1].sh_size = names.size();

  Elf64_Ehdr file{};
  std::string_view(ELFMAG).copy(reinterpret_cast<char*>(file.e_ident), SELFMAG);
  file.e_ident[EI_CLASS] = ELFCLASS64;
  file.e_ident[EI_DATA] = ELFDATA2LSB;
  file.e_ident[EI_VERSION] = file.e_version = EV_CURRENT;
  file.e_shoff = file.e_ehsize = sizeof file;
  file.e_shentsize = sizeof(Elf64_Shdr);
  file.e_shnum = headers.size();
  file.e_shstrndx = 1;
  return std::string(reinterpret_cast<const char*>(&file), sizeof file)
      .append(reinterpret_cast<const char*>(headers.data()), headers.size() * sizeof(Elf64_Shdr))
      .append(names);
}

DwarfSections sections_for_names(ElfSections& file) {
  DwarfSections sections;
  for (const char* name : {".debug_abbrev", ".debug_addr", ".debug_info", ".debug_line", ".debug_line_str",
                           ".debug_ranges", ".debug_rnglists", ".debug_str", ".debug_str_offsets", ".debug_types"}) {
    sections[name] = file.contents(name);
  }
  // dwz may share nothing but strings, and libdw refuses a file without units, lines or frames. No frame is ever read.
  sections[".debug_frame"] = "unused";
  return sections;
}

}  // namespace

DwarfView::DwarfView(DwarfSections sections) {
  std::erase_if(sections, [](const auto& section) { return section.second.empty(); });
  image_ = std::make_unique<std::string>(image_with_names_of(sections));
  elf_.reset(elf_memory(image_->data(), image_->size()));
  size_t index = kFirstDwarfSection;
  for (const auto& [name, bytes] : sections) {
    Elf_Scn* section = elf_getscn(elf_.get(), index++);
    // Which of the two libdw asks for depends on its version.
    for (Elf_Data* data : {elf_rawdata(section, nullptr), elf_getdata(section, nullptr)}) {
      if (data == nullptr) throw Error(elf_errmsg(-1));
      data->d_buf = const_cast<char*>(bytes.data());
      data->d_size = bytes.size();
    }
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (!dwarf_) throw Error(dwarf_errmsg(-1));
}

DwarfView::DwarfView(ElfSections& file) : DwarfView(sections_for_names(file)) {}

}  // namespace mprofiler::tracer
