// libdw, reading sections that are handed to it instead of a file. It then decompresses nothing, and loads no section
// that names do not need. This also lets it read one unit of a .dwp file, a format that it knows only from 0.191.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>

#include "tracer/symbols/elf_sections.h"

namespace mprofiler::tracer {

// Contents by section name.
using DwarfSections = std::map<std::string, std::string_view>;

class DwarfView {
 public:
  // The bytes must outlive it. Throws Error with the reason.
  explicit DwarfView(DwarfSections sections);
  // Of a program, a library, their debug file, or the file that dwz made for several of them.
  explicit DwarfView(ElfSections& file);

  Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<std::string> image_;  // an ELF file with the sections' names but not their contents
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace mprofiler::tracer
