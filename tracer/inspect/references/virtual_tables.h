// Tells a C++ object's class from its first word. In the Itanium ABI that points into a virtual table:
//
//   object ─▶ offset to top (0)
//             type_info ─▶ a virtual table of __cxxabiv1
//   ────────▶ functions    the mangled name
#pragma once

#include <absl/container/flat_hash_map.h>

#include "tracer/inspect/interface/inspected_process.h"
#include "tracer/inspect/interface/memory_cache.h"

namespace mprofiler::tracer {

struct VirtualTable {
  uint64_t address = 0;
  std::string mangled_class;  // empty in a program without run-time type information; only a symbol can then tell
};

class VirtualTables {
 public:
  explicit VirtualTables(const InspectedProcess& process);

  // From 1, its place in the result of take(). 0 if the word points to no virtual table.
  uint32_t number_of(uint64_t word);
  std::vector<VirtualTable> take() && { return std::move(tables_); }

 private:
  bool is_in_module(uint64_t address) const;
  std::string name_in(uint64_t type_info) const;
  std::optional<VirtualTable> examine(uint64_t address) const;

  const InspectedProcess& process_;
  MemoryCache memory_;
  std::vector<AddressSpan> modules_;
  absl::flat_hash_map<uint64_t, uint32_t> numbers_;
  std::vector<VirtualTable> tables_;
};

// As demangle, but without tags such as [abi:cxx11], and with std::string by that name.
std::string plain_name(std::string_view symbol);

// The class as people call it. A block of make_shared is named after the object in it. Empty if `symbol`, which starts
// with _ZTV, is not that of a virtual table.
std::string class_of_virtual_table(const std::string& symbol);

}  // namespace mprofiler::tracer
