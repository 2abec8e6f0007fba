// Reads pymalloc, which keeps Python's small objects in arenas that it maps itself, beside whichever malloc.
//
//     table of arenas ─▶ arena, 1 MiB    [ pool | pool | pool | not yet used ]
//                        pool, 16 KiB    [ header | blocks of one size | not yet used ]
//
// Up to 3.9 an arena has 256 KiB and a pool 4 KiB. Only an arena whose blocks are all free is unmapped.
#pragma once

#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer {

// Null unless the process has a CPython whose objects are understood.
std::unique_ptr<HeapReader> find_pymalloc(const InspectedProcess& process);

}  // namespace mprofiler::tracer
