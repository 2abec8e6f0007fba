#include "tracer/inspect/references/virtual_tables.h"

#include <algorithm>
#include <array>

#include "tracer/symbols/demangle.h"

namespace mprofiler::tracer {
namespace {

std::string_view first_template_argument(std::string_view name) {
  const size_t start = name.find('<') + 1;
  int depth = 0;
  for (size_t at = start; at < name.size(); ++at) {
    if (depth == 0 && (name[at] == ',' || name[at] == '>')) return name.substr(start, at - start);
    if (name[at] == '<' || name[at] == '(') ++depth;
    if (name[at] == '>' || name[at] == ')') --depth;
  }
  return name;
}

}  // namespace

VirtualTables::VirtualTables(const InspectedProcess& process)
    : process_(process), memory_(MemoryCache::for_pointers(process)) {
  for (const MappedModule& module : process.modules().all()) modules_.push_back(module.extent);
  std::ranges::sort(modules_, {}, &AddressSpan::start);
}

bool VirtualTables::is_in_module(uint64_t address) const {
  const auto above = std::partition_point(modules_.begin(), modules_.end(),
                                          [&](const AddressSpan& module) { return module.start <= address; });
  return above != modules_.begin() && address < above[-1].end;
}

std::string VirtualTables::name_in(uint64_t type_info) const {
  constexpr size_t kLongestName = 4096;
  const uint64_t text = is_in_module(type_info) ? memory_.get<uint64_t>(type_info + 8).value_or(0) : 0;
  if (!is_in_module(text)) return "";
  const std::string name = memory_.read_text(text, kLongestName);
  // GCC marks the names of classes that are local to a file.
  return name.starts_with('*') ? name.substr(1) : name;
}

std::optional<VirtualTable> VirtualTables::examine(uint64_t address) const {
  const auto words = memory_.read<std::array<uint64_t, 3>>(address - 16);
  if (!words || (*words)[0] != 0) return std::nullopt;
  const uint64_t type_info = (*words)[1];
  if (type_info == 0) {
    const MapsLine* code = find_mapping(process_.maps(), (*words)[2]);
    return code != nullptr && code->is_executable ? std::optional(VirtualTable{.address = address}) : std::nullopt;
  }
  // A type_info is itself an object, of one of three classes.
  const uint64_t its_table = is_in_module(type_info) ? memory_.get<uint64_t>(type_info).value_or(0) : 0;
  if (!is_in_module(its_table)) return std::nullopt;
  const std::string its_class = name_in(memory_.get<uint64_t>(its_table - 8).value_or(0));
  if (!its_class.starts_with("N10__cxxabiv1") || !its_class.ends_with("class_type_infoE")) return std::nullopt;
  return VirtualTable{.address = address, .mangled_class = name_in(type_info)};
}

uint32_t VirtualTables::number_of(uint64_t word) {
  if (word % 8 != 0 || !is_in_module(word)) return 0;
  const auto [entry, is_new] = numbers_.try_emplace(word, 0);
  if (auto table = is_new ? examine(word) : std::nullopt) {
    tables_.push_back(std::move(*table));
    entry->second = tables_.size();
  }
  return entry->second;
}

std::string plain_name(std::string_view symbol) {
  std::string name = demangle(symbol);
  for (size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;) {
    name.erase(tag, std::min(name.find(']', tag), name.size()) + 1 - tag);
  }
  constexpr std::string_view kString =
      "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
  for (size_t at = 0; (at = name.find(kString, at)) != std::string::npos;)
    name.replace(at, kString.size(), "std::string");
  return name;
}

std::string class_of_virtual_table(const std::string& symbol) {
  constexpr std::string_view kPrefix = "vtable for ";
  const std::string demangled = plain_name(symbol);
  if (!demangled.starts_with(kPrefix)) return "";
  const std::string_view name = std::string_view(demangled).substr(kPrefix.size());
  // Those of libstdc++, and of libc++.
  for (const char* start : {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
    if (name.starts_with(start)) return std::string(first_template_argument(name)) + " (make_shared)";
  }
  return std::string(name);
}

}  // namespace mprofiler::tracer
