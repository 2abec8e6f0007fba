#include "tracer/symbols/split_dwarf.h"

#include <dwarf.h>
#include <fmt/core.h>

#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw Error("an offset in it lies outside its section");
  return bytes.substr(offset, size);
}

template <typename Number>
Number number_at(std::string_view bytes, uint64_t offset) {
  Number number = 0;
  part_of(bytes, offset, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

// The sections that a package divides among its units, by their numbers in its index.
const char* indexed_section(uint32_t number, unsigned version) {
  switch (number) {
    case DW_SECT_INFO:
      return ".debug_info.dwo";
    case DW_SECT_ABBREV:
      return ".debug_abbrev.dwo";
    case DW_SECT_STR_OFFSETS:
      return ".debug_str_offsets.dwo";
    case DW_SECT_RNGLISTS:
      return version == 5 ? ".debug_rnglists.dwo" : nullptr;
    default:
      return nullptr;
  }
}

// A package's .debug_cu_index (DWARF 5, section 7.3.5.3; GNU's version 2 has the same layout):
//
//   version, columns, units, slots   4 bytes each
//   ids[slots], rows[slots]          a hash table from a unit's id to its row, counted from 1
//   section numbers[columns]
//   offsets[units][columns], sizes[units][columns]
DwarfSections unit_in_package(ElfSections& package, uint64_t id) {
  const std::string_view index = package.contents(".debug_cu_index");
  if (index.empty()) throw Error("it has no index of its units");
  const auto version = number_at<uint16_t>(index, 0);
  if (version != 2 && version != 5) throw Error(fmt::format("its index has the unknown version {}", version));
  const uint64_t columns = number_at<uint32_t>(index, 4), units = number_at<uint32_t>(index, 8),
                 slots = number_at<uint32_t>(index, 12);
  const uint64_t ids = 16, rows = ids + 8 * slots, numbers = rows + 4 * slots;

  uint64_t row = 0;
  for (uint64_t probe = 0; probe < slots && row == 0; ++probe) {
    const uint64_t slot = (id + probe * (id >> 32 | 1)) & (slots - 1);
    const auto found = number_at<uint32_t>(index, rows + 4 * slot);
    if (found == 0) break;
    if (number_at<uint64_t>(index, ids + 8 * slot) == id) row = found;
  }
  if (row == 0) throw Error("it is from another build, or lacks some units");

  DwarfSections sections = {{".debug_str.dwo", package.contents(".debug_str.dwo")}};
  for (uint64_t column = 0; column < columns; ++column) {
    const auto cell = [&](uint64_t line) {
      return number_at<uint32_t>(index, numbers + 4 * (line * columns + column));
    };
    if (const char* name = indexed_section(cell(0), version)) {
      sections[name] = part_of(package.contents(name), cell(row), cell(units + row));
    }
  }
  return sections;
}

// DWARF 5 standardised attributes that were GNU's in version 4.
Dwarf_Attribute* either_attribute(Dwarf_Die& die, unsigned name, unsigned gnu_name, Dwarf_Attribute& result) {
  return dwarf_attr(&die, name, &result) != nullptr ? &result : dwarf_attr(&die, gnu_name, &result);
}

std::string text_of(Dwarf_Attribute* attribute) {
  const char* text = dwarf_formstring(attribute);
  return text == nullptr ? "" : text;
}

uint64_t number_of(Dwarf_Attribute* attribute) {
  Dwarf_Word value = 0;
  return dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

}  // namespace

SplitUnit::SplitUnit(DwarfSections own, ElfSections& module, Dwarf_Die skeleton)
    : lists_v5_(own[".debug_rnglists.dwo"]) {
  // Addresses stay in the module, where the linker fills them in. The skeleton says where this unit's begin.
  Dwarf_Attribute attribute;
  const auto from_offset = [&](const char* section, Dwarf_Attribute* offset) {
    const std::string_view bytes = module.contents(section);
    return bytes.substr(std::min(number_of(offset), bytes.size()));
  };
  own[".debug_addr.dwo"] =
      from_offset(".debug_addr", either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, attribute));
  own[".debug_ranges.dwo"] = lists_v4_ =
      from_offset(".debug_ranges", dwarf_attr(&skeleton, DW_AT_GNU_ranges_base, &attribute));
  dwarf_formaddr(dwarf_attr(&skeleton, DW_AT_low_pc, &attribute), &base_address_);
  dwarf_.emplace(std::move(own));

  uint8_t type = 0;
  Dwarf_CU* unit = nullptr;
  while (type != DW_UT_split_compile) {
    if (dwarf_get_units(dwarf_->get(), unit, &unit, &version_, &type, &root_, nullptr) != 0) {
      throw Error("it contains no unit of split debug information");
    }
  }
  dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id_, nullptr, &offset_size_);
}

std::vector<CodeRange> SplitUnit::range_list(Dwarf_Attribute& ranges) const {
  Dwarf_Word value = 0;
  if (dwarf_formudata(&ranges, &value) != 0) return {};
  if (version_ < 5) return range_list_v4(value);
  if (dwarf_whatform(&ranges) != DW_FORM_rnglistx) return range_list_v5(value);
  // The header is followed by a table of offsets, which count from the table's start.
  const uint64_t table = offset_size_ == 4 ? 12 : 20;
  if (value >= lists_v5_.size() || table + (value + 1) * offset_size_ > lists_v5_.size()) return {};
  return range_list_v5(table + number_at<uint32_t>(lists_v5_, table + value * offset_size_));
}

// Pairs of offsets from a base address. The pair (-1, address) sets the base, and (0, 0) ends the list.
std::vector<CodeRange> SplitUnit::range_list_v4(uint64_t offset) const {
  std::vector<CodeRange> ranges;
  for (uint64_t base = base_address_; offset + sizeof(CodeRange) <= lists_v4_.size(); offset += sizeof(CodeRange)) {
    const auto start = number_at<uint64_t>(lists_v4_, offset), end = number_at<uint64_t>(lists_v4_, offset + 8);
    if (start == 0 && end == 0) break;
    if (start == UINT64_MAX) {
      base = end;
    } else {
      ranges.push_back({base + start, base + end});
    }
  }
  return ranges;
}

// When libdw continues a list at an offset, it takes the base address from its caller.
std::vector<CodeRange> SplitUnit::range_list_v5(uint64_t offset) const {
  std::vector<CodeRange> ranges;
  Dwarf_Die die = root_;
  Dwarf_Addr base = base_address_, start = 0, end = 0;
  for (auto next = static_cast<ptrdiff_t>(offset); (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    ranges.push_back({start, end});
  }
  return ranges;
}

void SplitUnits::open_packages() {
  packages_.emplace();
  for (const std::string& path : package_paths(origin_)) {
    if (auto file = open_candidate(path, unusable_packages_)) packages_->emplace_back(path, std::move(*file));
  }
}

const SplitUnit& SplitUnits::keep_unit(DwarfSections own, Dwarf_Die skeleton, uint64_t id) {
  SplitUnit unit(std::move(own), sections_, skeleton);
  if (unit.id() != id) throw Error("it is from another build");
  return units_.emplace_back(std::move(unit));
}

const SplitUnit& SplitUnits::read_object(const ElfFile& file, Dwarf_Die skeleton, uint64_t id) {
  ElfSections sections(file);
  DwarfSections own;
  for (const char* name :
       {".debug_abbrev.dwo", ".debug_info.dwo", ".debug_rnglists.dwo", ".debug_str.dwo", ".debug_str_offsets.dwo"}) {
    own[name] = copies_.emplace_back(sections.contents(name));
  }
  return keep_unit(std::move(own), skeleton, id);
}

const SplitUnit& SplitUnits::open(Dwarf_Die skeleton, uint64_t id) {
  if (!packages_) open_packages();
  std::vector<UnusableFile> unusable = unusable_packages_;
  for (Package& package : *packages_) {
    try {
      return keep_unit(unit_in_package(package.sections, id), skeleton, id);
    } catch (const Error& error) {
      unusable.push_back({package.path, error.what()});
    }
  }

  Dwarf_Attribute attribute;
  const std::string name = text_of(either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, attribute));
  const auto paths = split_object_paths(origin_, text_of(dwarf_attr(&skeleton, DW_AT_comp_dir, &attribute)), name);
  for (const std::string& path : paths) {
    try {
      if (const auto file = open_candidate(path, unusable)) return read_object(*file, skeleton, id);
    } catch (const Error& error) {
      unusable.push_back({path, error.what()});
    }
  }
  if (!unusable.empty()) throw Error(unusable.front().text());
  throw Error(fmt::format("found neither {} nor {}.dwp", paths.front(), origin_.module.path));
}

}  // namespace mprofiler::tracer
