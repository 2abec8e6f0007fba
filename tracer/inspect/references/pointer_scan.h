// The part of finding references for which the process must stand still. It only copies the words that may be pointers
// into the heap; which block each points to is worked out once the process runs again.
#pragma once

#include <deque>

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/inspect/references/thread_memory.h"
#include "tracer/inspect/references/virtual_tables.h"

namespace mprofiler::tracer {

struct PointerScan {
  struct Block {
    uint32_t word_count = 0;
    uint32_t virtual_table = 0;  // from 1
  };
  struct RootWord {
    uint64_t address = 0, value = 0;
  };
  // Marks a word of a block if it and the next lie where glibc keeps the two links of a free chunk.
  static constexpr uint64_t kStartsPair = uint64_t{1} << 63;

  std::deque<Block> blocks;  // those in use, ascending
  std::deque<uint64_t> block_words;
  std::deque<RootWord> root_words;  // ascending
  std::vector<ScannedThread> threads;
  std::vector<VirtualTable> virtual_tables;
  std::vector<AddressSpan> allocator_memory;  // ascending: the heap, and the allocator's structures
  std::vector<std::string> problems;
};

// The roots are all written private memory but `allocator_data`, what the reading names, dead frames and the shim.
PointerScan scan_pointers(const InspectedProcess& process, const HeapReading& reading,
                          std::vector<AddressSpan> allocator_data);

bool is_shim(const MappedModule& module);

}  // namespace mprofiler::tracer
