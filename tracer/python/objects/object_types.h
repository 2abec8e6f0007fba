// Tells the Python type of the object in one of pymalloc's blocks.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "tracer/os/memory.h"

namespace mprofiler::tracer {

// It remembers the types that it has seen, so it must not be kept while the process could free one.
class ObjectTypes {
 public:
  // The garbage collector's links, and before those two pointers to attributes, can come before the object.
  static constexpr size_t kHeadWords = 6;
  static constexpr uint32_t kNoObject = 0;

  explicit ObjectTypes(const Memory& memory) : memory_(&memory) {}

  // From the first words of a block, up to kHeadWords. The result is an index into names().
  uint32_t type_of(std::span<const uint64_t> head);
  // The name of kNoObject is empty. Such a block holds the items of a list, say, or the keys of a dict.
  const std::vector<std::string>& names() const { return names_; }

 private:
  struct Type {
    uint32_t index = kNoObject;
    bool is_collected = false;
  };

  Type type_at(uint64_t address);
  Type read_type(uint64_t address);

  const Memory* memory_;
  absl::flat_hash_map<uint64_t, Type> types_;
  absl::flat_hash_map<std::string, uint32_t> indexes_;
  std::vector<std::string> names_{""};
};

}  // namespace mprofiler::tracer
