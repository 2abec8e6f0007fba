// Reads the heaps to which mimalloc's pages belong.
#pragma once

#include <span>

#include "tracer/inspect/mimalloc/segments.h"

namespace mprofiler::tracer::mimalloc {

// Adds them as metadata, and checks that they count the pages that were found. Returns, ascending, the blocks that
// other threads have freed and left with a heap. Each is a slot of one of the slabs.
std::vector<uint64_t> read_heaps(const InspectedProcess& process, uint64_t main_heap, std::span<const Segment> segments,
                                 ReadingBuilder& reading);

}  // namespace mprofiler::tracer::mimalloc
