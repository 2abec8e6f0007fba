// Which blocks of a heap point to which, at one moment. It holds addresses, sizes and names, and none of the heap's
// contents. Kinds and field numbers are part of the file format.
#pragma once

#include "logformat/log/records.h"

namespace mprofiler::logformat {

// A piece of one long row of numbers, which may be cut anywhere:
//
//   for each block in use, ascending   distance from the end of the block before, usable size, type, references
//   for each root                      references
//
// `references` is a count, and then that many packed Reference values. A type counts from 1, and 0 is none.
struct ReferencePart {
  static constexpr uint16_t kKind = 61;
  static constexpr uint64_t kMostNumbers = 1 << 18;
  std::vector<uint64_t> numbers;
  MPROFILER_FIELDS(1, self.numbers)
};

struct Reference {
  uint64_t block = 0;  // its place among the blocks
  // It points to the last word of one of glibc's blocks, where the next chunk begins, so it may be the allocator's.
  bool is_to_last_word = false;

  // `base` is the block of the reference before it. For the first it is the block that has it, or 0 for a root.
  uint64_t packed(uint64_t base) const {
    return (block >= base ? (block - base) << 2 : (base - block) << 2 | 2) | (is_to_last_word ? 1 : 0);
  }
  static Reference unpack(uint64_t number, uint64_t base) {
    return {.block = (number & 2) != 0 ? base - (number >> 2) : base + (number >> 2),
            .is_to_last_word = (number & 1) != 0};
  }
};

// Memory outside the heap that points into it.
struct ReferenceRoot {
  enum class Kind : uint8_t {
    variable = 0,  // static or thread-local; without a name, all of a module's data that has no symbol
    mapping = 1,   // the program's own mappings of that name, which may be empty
    frame = 2,     // of the function `name` on a thread's stack, with its registers; outer frames come first
    thread = 3,    // the rest of a thread: its descriptor, and thread-local storage that has no symbol
  };
  Kind kind = Kind::variable;
  std::string name;
  std::string module;  // the path
  uint32_t tid = 0;
  std::string thread_name;
  MPROFILER_FIELDS(1, self.kind, 2, self.name, 3, self.module, 4, self.tid, 5, self.thread_name)
};

// It belongs to the residency event of its sample, which was taken at the same moment.
struct References {
  static constexpr uint16_t kKind = 62;
  uint32_t sample = 0;  // the index of the Residency record
  uint32_t first_part = 0, part_count = 0;
  uint64_t blocks = 0, bytes = 0;  // in use, by their usable size
  std::vector<ReferenceRoot> roots;
  std::vector<std::string> types;
  std::vector<std::string> problems;  // why pointers may be missing; whole sentences
  MPROFILER_FIELDS(1, self.sample, 2, self.first_part, 3, self.part_count, 4, self.blocks, 5, self.bytes, 6, self.roots,
                   7, self.types, 8, self.problems)
};

}  // namespace mprofiler::logformat
