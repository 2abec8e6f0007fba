#pragma once

#include "tracer/inspect/jemalloc/arenas.h"

namespace mprofiler::tracer::jemalloc {

struct CachedBlock {
  uint64_t address = 0;
  uint32_t size_class = 0;
  uint32_t tid = 0;  // 0 if unknown, or if the program made the cache itself
};

// Both lists ascend.
struct ThreadCaches {
  std::vector<CachedBlock> blocks;
  std::vector<uint64_t> stacks;  // the blocks that jemalloc has allocated for the caches themselves
};

// Whether jemalloc's data for a living thread is at this address. Other threads may start and end meanwhile.
bool is_thread_data(const Memory& memory, const Roots& roots, uint64_t address);

// Also tells the reading each thread's arena.
ThreadCaches read_thread_caches(const InspectedProcess& process, const Roots& roots, const Arenas& arenas,
                                ReadingBuilder& reading);

}  // namespace mprofiler::tracer::jemalloc
