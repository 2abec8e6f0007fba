// Finds mimalloc's segments. No list has them all, but each is aligned and begins with a cookie.
#pragma once

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/inspect/interface/slab_lists.h"
#include "tracer/inspect/mimalloc/structures.h"

namespace mprofiler::tracer::mimalloc {

struct Slab {
  AddressSpan pages;
  SlabSlots slots;  // those that have been set up
  Page page;
};

struct Segment {
  AddressSpan span;
  SegmentHeader header;
  std::vector<Slab> slabs;  // they ascend; none if the segment is free
};

// They ascend. One whose header does not hold together is added as unread instead.
std::vector<Segment> read_segments(const InspectedProcess& process, uint64_t cookie, ReadingBuilder& reading);

}  // namespace mprofiler::tracer::mimalloc
