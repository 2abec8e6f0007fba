// With -gsplit-dwarf, a module keeps only its lines and a "skeleton" of each unit. The functions are in a .dwo file for
// each unit, or in one .dwp file that packages them all. A unit's id ties the two halves together.
#pragma once

#include <list>

#include "tracer/symbols/debug_search.h"
#include "tracer/symbols/dwarf_view.h"

namespace mprofiler::tracer {

struct CodeRange {
  uint64_t start = 0, end = 0;
};

// The half of a unit that holds its functions.
class SplitUnit {
 public:
  // `own` has the unit's part of its file's sections, and `module` the skeleton's sections. Throws Error.
  SplitUnit(DwarfSections own, ElfSections& module, Dwarf_Die skeleton);

  Dwarf_Die root() const { return root_; }
  uint64_t id() const { return id_; }

  // The list that a DW_AT_ranges of this unit names. libdw would misread it, since it does not know the skeleton.
  std::vector<CodeRange> range_list(Dwarf_Attribute& ranges) const;

 private:
  std::vector<CodeRange> range_list_v4(uint64_t offset) const;
  std::vector<CodeRange> range_list_v5(uint64_t offset) const;

  std::string_view lists_v4_, lists_v5_;
  Dwarf_Addr base_address_ = 0;
  std::optional<DwarfView> dwarf_;
  Dwarf_Die root_{};
  uint64_t id_ = 0;
  Dwarf_Half version_ = 0;
  uint8_t offset_size_ = 0;
};

// Finds the split units of one module.
class SplitUnits {
 public:
  // `sections` are those of `origin`. Both must outlive it.
  SplitUnits(const DwarfOrigin& origin, ElfSections& sections) : origin_(origin), sections_(sections) {}

  // The result lives as long as this object. Throws Error, which names the file that is missing or unreadable.
  const SplitUnit& open(Dwarf_Die skeleton, uint64_t id);

 private:
  struct Package {
    Package(std::string name, ElfFile opened) : path(std::move(name)), file(std::move(opened)), sections(file) {}

    std::string path;
    ElfFile file;
    ElfSections sections;
  };

  void open_packages();
  const SplitUnit& keep_unit(DwarfSections own, Dwarf_Die skeleton, uint64_t id);
  const SplitUnit& read_object(const ElfFile& file, Dwarf_Die skeleton, uint64_t id);

  const DwarfOrigin& origin_;
  ElfSections& sections_;
  std::optional<std::list<Package>> packages_;  // opened when the first unit is needed
  std::vector<UnusableFile> unusable_packages_;
  std::list<std::string> copies_;  // of the sections of .dwo files, which are too many to keep open
  std::list<SplitUnit> units_;
};

}  // namespace mprofiler::tracer
