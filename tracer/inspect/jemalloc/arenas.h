#pragma once

#include <map>

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/inspect/jemalloc/structures.h"

namespace mprofiler::tracer::jemalloc {

struct ArenaCounts {
  std::array<uint64_t, 4> pages{};  // by Extent::State
  uint64_t used_slots = 0;          // of all slabs
};

struct Arena {
  uint64_t address = 0;
  uint64_t first_cache = 0;    // only a build with statistics lists an arena's caches
  uint64_t guard_reserve = 0;  // the extent from which slabs with guard pages are cut
  ArenaCounts counts;          // as the arena keeps them
};
using Arenas = std::map<uint32_t, Arena>;

// Empty unless an arena is at this address.
std::optional<ArenaEnd> identify_arena(const Memory& memory, const Build& build, uint64_t address);

// Adds the arenas' metadata and settings to the reading, and a problem if one of them is being changed.
Arenas read_arenas(const InspectedProcess& process, const Roots& roots, ReadingBuilder& reading);

// Adds the problem that `what`, such as "an arena", cannot be read at `address`.
void add_unreadable(const InspectedProcess& process, std::string_view what, uint64_t address, ReadingBuilder& reading);

}  // namespace mprofiler::tracer::jemalloc
