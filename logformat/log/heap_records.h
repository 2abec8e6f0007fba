// A reading: what an allocator's own structures said of a heap at one moment. It holds addresses and sizes, and none
// of the heap's contents. Kinds and field numbers are part of the file format.
#pragma once

#include "logformat/log/records.h"

namespace mprofiler::logformat {

// A piece of one of a reading's long lists. Each entry is three numbers: its distance from the end of the entry before
// it, or from 0 for the first of the piece, and the two that `List` names. A list ascends and has no overlaps.
struct ReadingPart {
  static constexpr uint16_t kKind = 56;
  static constexpr uint64_t kMostEntries = 1 << 16, kLongestRun = 1 << 10;
  enum class List : uint8_t {
    blocks = 0,     // a count, and the index of their BlockKind; they follow each other at its stride
    regions = 1,    // a length, and a packed RegionTraits. Whole pages in which the allocator places blocks
    slabs = 2,      // a length, and 0. Pages that can be returned only together, once all their blocks are free
    free_runs = 3,  // a length, and 0. Pages that a purge would return
    metadata = 4,   // a length, and 0. The allocator's own structures
    unread = 5,     // a length, and 0. Parts of the heap that could not be read; they are in no region
  };
  List list = List::blocks;
  std::vector<uint64_t> numbers;
  MPROFILER_FIELDS(1, self.list, 2, self.numbers)
};

struct RegionTraits {
  Placement placement = Placement::unknown;  // of its blocks
  bool has_top = false;                      // its end is where its arena grows and shrinks
  uint32_t arena = 0;

  uint64_t packed() const { return uint64_t{arena} << 3 | (has_top ? 4 : 0) | static_cast<uint8_t>(placement); }
  static RegionTraits unpack(uint64_t number) {
    return {.placement = static_cast<Placement>(number & 3),
            .has_top = (number & 4) != 0,
            .arena = static_cast<uint32_t>(number >> 3)};
  }
  bool operator==(const RegionTraits&) const = default;
};

// What some blocks of a reading have in common. Most free space has no blocks: it is what they leave of the regions.
struct BlockKind {
  enum class State : uint8_t {
    in_use = 0,
    cached = 1,    // freed, but a thread's cache holds it, and the allocator treats it as in use
    deferred = 2,  // freed, and kept unmerged in a shared list, such as a fast bin, until a trim or purge
  };
  uint64_t usable = 0;
  uint64_t stride = 0;  // the usable size and a header
  Placement placement = Placement::unknown;
  State state = State::in_use;
  uint32_t arena = 0;
  uint32_t tid = 0;               // whose cache holds them; 0 if unknown
  StackId stack = StackId::none;  // stands in for the unknown one: a size_class frame, called by an arena frame
  uint64_t blocks = 0;
  uint32_t object_type = 0;  // tells the kinds of Python's objects apart while they are read; a trace has it in `stack`
  MPROFILER_FIELDS(1, self.usable, 2, self.stride, 3, self.placement, 4, self.state, 5, self.arena, 6, self.tid, 7,
                   self.stack, 8, self.blocks)
};

struct ReadThread {
  uint32_t tid = 0;
  std::string name;
  bool has_arena = false;
  uint32_t arena = 0;  // that it allocates from
  // The block in which glibc keeps the lists of the thread's cache; 0 if there is none, or none was found.
  uint64_t cache_address = 0, cache_size = 0;
  MPROFILER_FIELDS(1, self.tid, 2, self.name, 3, self.has_arena, 4, self.arena, 5, self.cache_address, 6,
                   self.cache_size)
};

// It takes effect at the residency event of its sample, which was taken at the same moment.
struct Reading {
  static constexpr uint16_t kKind = 57;
  enum class Source : uint8_t { process = 0, core = 1 };
  uint32_t sample = 0;  // the index of the Residency record
  Source source = Source::process;
  std::string allocator;  // the one with most of the heap, named as in Process
  std::string version;    // may be empty
  uint64_t pause = 0;     // for how long the process was stopped, over all attempts
  // False in a full recording, whose calls give the blocks in use; the reading then has only the freed ones.
  bool has_blocks_in_use = false;
  uint32_t first_part = 0, part_count = 0;
  std::vector<BlockKind> kinds;
  std::vector<ReadThread> threads;
  std::vector<KeyValue> settings;     // in force, by the names that `whatif` takes; numbers are decimal
  std::vector<std::string> problems;  // why a part is unread, or a figure in doubt; whole sentences
  std::string residency_basis;        // for a core: a sentence on how it was judged which pages were resident
  MPROFILER_FIELDS(1, self.sample, 2, self.source, 3, self.allocator, 4, self.version, 5, self.pause, 6,
                   self.has_blocks_in_use, 7, self.first_part, 8, self.part_count, 9, self.kinds, 10, self.threads, 11,
                   self.settings, 12, self.problems, 13, self.residency_basis)
};

// Blocks of up to this usable size are named by it exactly. Larger ones vary too much, and share a name with those
// within about an eighth of their size.
constexpr uint64_t kLargestExactClass = 16 << 10;

// The largest size of the class that `usable` belongs to.
constexpr uint64_t size_class_of(uint64_t usable) {
  if (usable <= kLargestExactClass) return usable;
  const uint64_t step = uint64_t{1} << (60 - __builtin_clzll(usable - 1));
  return (usable + step - 1) / step * step;
}

// The largest size of the class below.
constexpr uint64_t size_class_below(uint64_t size_class) {
  return size_class - (size_class <= kLargestExactClass ? 1 : uint64_t{1} << (60 - __builtin_clzll(size_class - 1)));
}

}  // namespace mprofiler::logformat
