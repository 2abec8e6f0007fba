#pragma once

#include "tracer/inspect/glibc/arena_walk.h"
#include "tracer/inspect/glibc/unclaimed_memory.h"

namespace mprofiler::tracer::glibc {

// Finds the segments of the main arena, adds them as regions, and walks them. There is only one, unless the program
// moves the break itself, or the break could not grow and malloc has mapped further ones. Returns whether all of them
// were walked.
bool read_main_segments(const MallocState& state, ArenaWalk& walk, UnclaimedMemory& unclaimed);

}  // namespace mprofiler::tracer::glibc
