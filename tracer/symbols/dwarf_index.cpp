#include "tracer/symbols/dwarf_index.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "logformat/support/error.h"
#include "tracer/symbols/demangle.h"
#include "tracer/symbols/split_dwarf.h"

namespace mprofiler::tracer {

// `split` is the unit of `die`, if that is a split one.
static std::vector<CodeRange> ranges_of(Dwarf_Die die, const SplitUnit* split) {
  Dwarf_Attribute list;
  if (split != nullptr && dwarf_attr(&die, DW_AT_ranges, &list) != nullptr) return split->range_list(list);
  std::vector<CodeRange> ranges;
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) ranges.push_back({start, end});
  return ranges;
}

// Finds the entry that covers an address.
class DieRanges {
 public:
  void add(Dwarf_Die die, const SplitUnit* split) {
    for (const auto [start, end] : ranges_of(die, split)) {
      // The linker leaves code that it dropped at address 0 or 1.
      if (start > 1 && start < end) ranges_.push_back({start, end, die});
    }
  }

  void sort() {
    std::stable_sort(ranges_.begin(), ranges_.end(), [](const Range& a, const Range& b) { return a.start < b.start; });
  }

  std::optional<Dwarf_Die> find(uint64_t address) const {
    const auto after = std::partition_point(ranges_.begin(), ranges_.end(),
                                            [&](const Range& range) { return range.start <= address; });
    return after != ranges_.begin() && address < after[-1].end ? std::optional(after[-1].die) : std::nullopt;
  }

 private:
  struct Range {
    uint64_t start, end;
    Dwarf_Die die;
  };
  std::vector<Range> ranges_;
};

namespace {

// Deeper nesting than this is a damaged file.
constexpr unsigned kMaxDieDepth = 200;

uint32_t number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

// A compiler spells a template's arguments out in its name, however long that gets. Empty if it has no name.
std::string name_of(Dwarf_Die& die) {
  constexpr size_t kLongest = kLongestFunctionName / 4;  // several are joined
  const char* text = dwarf_diename(&die);
  if (text == nullptr) return {};
  const std::string_view name(text, strnlen(text, kLongest));
  return name.size() < kLongest ? std::string(name) : std::string(name.substr(0, name.find('<'))) + "<...>";
}

std::string source_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  const char* folder = text_attribute(unit, DW_AT_comp_dir);
  // Packages are built with relative folders, which say nothing more than the file's own name.
  return file[0] == '/' || folder == nullptr || folder[0] != '/' ? file : std::string(folder) + '/' + file;
}

// Appends the inlined calls within `scope` that hold `address`, outermost first.
void find_inlined_calls(Dwarf_Die scope, const SplitUnit* split, uint64_t address, std::vector<Dwarf_Die>& calls) {
  const auto has_address = [&](const CodeRange& range) { return range.start <= address && address < range.end; };
  Dwarf_Die child;
  unsigned depth = 0;
  for (int status = dwarf_child(&scope, &child); status == 0 && depth < kMaxDieDepth;) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        std::ranges::any_of(ranges_of(child, split), has_address)) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      ++depth;
      status = dwarf_child(&child, &child);
    } else {
      status = dwarf_siblingof(&child, &child);
    }
  }
}

}  // namespace

class DwarfIndex::Units {
 public:
  Units(const ElfFile& file, DwarfOrigin origin, std::vector<std::string>& problems)
      : origin_(std::move(origin)),
        problems_(problems),
        sections_(file),
        dwarf_(sections_),
        splits_(origin_, sections_) {
    link_shared_file();
    Dwarf_Die die;
    for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
      unit_ranges_.add(die, nullptr);
    }
    unit_ranges_.sort();
  }

  std::vector<logformat::SourceLocation> locate(uint64_t address) {
    std::optional<Dwarf_Die> unit = unit_ranges_.find(address);
    if (!unit) return {};
    logformat::SourceLocation at;
    if (Dwarf_Line* line = dwarf_getsrc_die(&*unit, address)) {
      int number = 0, column = 0;
      dwarf_lineno(line, &number);
      dwarf_linecol(line, &column);
      at = {"", source_path(*unit, dwarf_linesrc(line, nullptr, nullptr)), static_cast<uint32_t>(number),
            static_cast<uint32_t>(column)};
    }

    if (!has_readable_functions_) return {at};
    const UnitIndex& index = functions_of(*unit);
    const std::optional<Dwarf_Die> function = index.functions.find(address);
    if (!function) return {at};
    std::vector<Dwarf_Die> calls = {*function};
    find_inlined_calls(*function, index.split, address, calls);

    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&*unit, &files, nullptr);
    std::vector<logformat::SourceLocation> locations;
    std::reverse(calls.begin(), calls.end());
    for (Dwarf_Die& call : calls) {
      at.function = function_name(call);
      locations.push_back(at);
      const char* file = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), nullptr, nullptr);
      at = {"", source_path(*unit, file), number_attribute(call, DW_AT_call_line),
            number_attribute(call, DW_AT_call_column)};
    }
    return locations;
  }

 private:
  struct SharedFile {
    explicit SharedFile(ElfFile opened) : file(std::move(opened)), sections(file), dwarf(sections) {}

    ElfFile file;
    ElfSections sections;
    DwarfView dwarf;
  };

  struct UnitIndex {
    const SplitUnit* split = nullptr;
    DieRanges functions;
    // A function with internal linkage has no mangled name, so its namespaces and classes come from the tree.
    absl::flat_hash_map<const void*, std::string> scopes;
  };

  // One sentence is enough for a module: a thousand units may lack their files for the same reason.
  void report_missing_functions(const std::string& cause) {
    if (std::exchange(has_reported_, true)) return;
    problems_.push_back(fmt::format("{}; stacks in {} may lack inlined calls", cause, origin_.module.path));
  }

  void link_shared_file() {
    if (!sections_.contents(".debug_sup").empty()) {
      // libdw would look that file's entries up in this one, and so give wrong names.
      has_readable_functions_ = false;
      report_missing_functions("cannot read the DWARF 5 supplementary file (dwz -5) of " + origin_.path);
    }
    const std::string_view link = sections_.contents(".gnu_debugaltlink");
    if (link.empty()) return;
    DebugSearchResult found;
    try {
      found = find_shared_debug_file(origin_, link);
      dwarf_setalt(dwarf_.get(), shared_.emplace(std::move(*found.file)).dwarf.get());
    } catch (const Error& error) {
      report_missing_functions(found.file ? UnusableFile{found.path, error.what()}.text() : error.what());
    }
  }

  static void index_children(Dwarf_Die parent, const std::string& scope, unsigned depth, UnitIndex& index) {
    Dwarf_Die child;
    for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
      const int tag = dwarf_tag(&child);
      const bool is_function = tag == DW_TAG_subprogram;
      const bool is_type = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
      if (is_function) {
        index.functions.add(child, index.split);
        if (!scope.empty() && dwarf_hasattr(&child, DW_AT_linkage_name) == 0) index.scopes[child.addr] = scope;
      }
      const bool is_scope = is_type || tag == DW_TAG_namespace || tag == DW_TAG_lexical_block ||
                            (is_function && dwarf_hasattr(&child, DW_AT_declaration) == 0);
      if (!is_scope || depth == kMaxDieDepth || dwarf_haschildren(&child) <= 0) continue;
      std::string name = name_of(child);
      if (name.empty()) name = is_type ? "{unnamed}" : "(anonymous namespace)";
      index_children(child, tag == DW_TAG_lexical_block ? scope : scope + name + "::", depth + 1, index);
    }
  }

  UnitIndex& index_of_unit(Dwarf_Die unit, const SplitUnit* split = nullptr) {
    const auto [entry, is_new] = indexes_.try_emplace(unit.cu);
    if (is_new) {
      entry->second.split = split;
      index_children(unit, "", 0, entry->second);
      entry->second.functions.sort();
    }
    return entry->second;
  }

  // With split DWARF, the functions are in another file's unit.
  const UnitIndex& functions_of(Dwarf_Die unit) {
    uint8_t type = 0;
    uint64_t id = 0;
    dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, &id, nullptr, nullptr);
    if (type != DW_UT_skeleton) return index_of_unit(unit);
    const auto [entry, is_new] = splits_by_skeleton_.try_emplace(unit.cu, nullptr);
    try {
      if (is_new) entry->second = &splits_.open(unit, id);
    } catch (const Error& error) {
      report_missing_functions(error.what());
    }
    return entry->second != nullptr ? index_of_unit(entry->second->root(), entry->second) : index_of_unit(unit);
  }

  std::string function_name(Dwarf_Die die) {
    const char* mangled = text_attribute(die, DW_AT_linkage_name);
    if (mangled == nullptr) mangled = text_attribute(die, DW_AT_MIPS_linkage_name);
    // In C, a linkage name is an assembler alias such as glibc's __GI_fopen.
    if (mangled != nullptr && mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R')) return demangle(mangled);
    std::string name = name_of(die);
    if (name.empty()) return {};

    Dwarf_Attribute origin;
    for (unsigned step = 0; step < kMaxDieDepth; ++step) {
      if (dwarf_attr(&die, DW_AT_abstract_origin, &origin) == nullptr &&
          dwarf_attr(&die, DW_AT_specification, &origin) == nullptr) {
        break;
      }
      if (dwarf_formref_die(&origin, &die) == nullptr) return name;
    }
    Dwarf_Die unit;
    if (dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr) return name;
    const auto& scopes = index_of_unit(unit).scopes;
    const auto scope = scopes.find(die.addr);
    return scope == scopes.end() ? name : scope->second + name;
  }

  DwarfOrigin origin_;
  std::vector<std::string>& problems_;
  bool has_reported_ = false;
  bool has_readable_functions_ = true;

  ElfSections sections_;
  std::optional<SharedFile> shared_;
  DwarfView dwarf_;
  SplitUnits splits_;
  DieRanges unit_ranges_;
  std::map<Dwarf_CU*, const SplitUnit*> splits_by_skeleton_;
  std::map<Dwarf_CU*, UnitIndex> indexes_;
};

DwarfIndex::DwarfIndex(const ElfFile& file, DwarfOrigin origin, std::vector<std::string>& problems)
    : units_(std::make_unique<Units>(file, std::move(origin), problems)) {}

DwarfIndex::~DwarfIndex() = default;

std::vector<logformat::SourceLocation> DwarfIndex::locate(uint64_t address) { return units_->locate(address); }

}  // namespace mprofiler::tracer
