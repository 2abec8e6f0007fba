// Reads a module's machine code to see whether a function calls certain others. Addresses are the file's.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>

#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {

enum class Calls { never, sometimes, always };

class CallSearch {
 public:
  using Names = std::function<bool(std::string_view)>;

  // Both choose among the module's functions and imports. `elf` must outlive the search.
  CallSearch(const ElfFile& elf, const Names& is_wanted, const Names& is_ignored);

  // Follows direct calls for a few levels, but not into functions that are ignored or that throw an exception.
  Calls reach_of(uint64_t function);

 private:
  void add_imports(const Names& is_wanted);
  std::string_view code_at(uint64_t address, uint64_t size) const;
  Calls reach_of_call(uint64_t target, unsigned depth);
  Calls scan(uint64_t start, unsigned depth);

  const ElfFile& elf_;
  absl::flat_hash_set<uint64_t> wanted_;  // functions, and the slots that hold the addresses of imported ones
  absl::flat_hash_map<uint64_t, uint64_t> sizes_;
  absl::flat_hash_map<uint64_t, Calls> known_;
};

}  // namespace mprofiler::tracer
