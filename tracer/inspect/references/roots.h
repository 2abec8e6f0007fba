// Says whose each pointer outside the heap is: a variable's, a frame's, a thread's or a mapping's.
#pragma once

#include "logformat/log/reference_records.h"
#include "tracer/inspect/references/block_index.h"
#include "tracer/inspect/references/module_names.h"
#include "tracer/inspect/references/pointer_scan.h"

namespace mprofiler::tracer {

// A thread that waits in the shim for its reading. What lies in those frames is not the program's.
struct WaitingThread {
  pid_t tid = 0;
  bool is_exiting = false;
};

struct NamedRoot {
  logformat::ReferenceRoot record;
  std::vector<logformat::Reference> references;
};

// Only those that point to a block. The process may run again, or have ended.
std::vector<NamedRoot> name_roots(const InspectedProcess& process, const PointerScan& scan, const BlockIndex& blocks,
                                  ModuleCatalogue& modules, WaitingThread waiting);

// glibc points to a chunk 16 bytes before its block, and that is the last word of the block below.
inline bool is_start_of_next_chunk(uint64_t address, const BlockIndex::Place& place) {
  return place.is_in_arena && address == place.block.end - 8;
}

// In the smallest block, that word is also what follows a header of 16 bytes, so programs often point to it.
inline bool is_unlikely_target(uint64_t address, const BlockIndex::Place& place) {
  constexpr uint64_t kSmallestBlock = 24;
  return is_start_of_next_chunk(address, place) && place.block.size() > kSmallestBlock;
}

}  // namespace mprofiler::tracer
