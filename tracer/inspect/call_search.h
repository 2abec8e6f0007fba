// Reads a module's machine code to see whether a function calls certain others. Addresses are the file's.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>

#include "tracer/inspect/module_contents.h"

namespace mprofiler::tracer {

enum class Calls { never, sometimes, always };

class CallSearch {
 public:
  using Names = std::function<bool(std::string_view)>;

  // Both choose among the module's functions and imports. `contents` must outlive the search.
  CallSearch(const ModuleContents& contents, Names is_wanted, Names is_ignored);

  // Follows direct calls for a few levels, but not into functions that are ignored or that throw an exception.
  Calls reach_of(uint64_t function);

 private:
  void add_imports();
  std::string_view code_at(uint64_t address, uint64_t size) const;
  Calls reach_of_call(uint64_t target, unsigned depth);
  Calls scan(uint64_t start, unsigned depth);

  const ModuleContents& contents_;
  const ElfFile& elf_;
  Names is_wanted_, is_ignored_;
  absl::flat_hash_set<uint64_t> wanted_slots_;  // they hold the addresses of imported functions
  absl::flat_hash_map<uint64_t, Calls> known_;
};

}  // namespace mprofiler::tracer
