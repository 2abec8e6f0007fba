#pragma once

#include "tracer/inspect/jemalloc/thread_caches.h"

namespace mprofiler::tracer::jemalloc {

// Adds every extent with its blocks to the reading, and checks them against the arenas' counts and the caches.
void read_extents(const InspectedProcess& process, const Roots& roots, const Arenas& arenas, const ThreadCaches& caches,
                  ReadingBuilder& reading);

}  // namespace mprofiler::tracer::jemalloc
