// jemalloc's radix tree from pages to extents. It has entries for the first and the last page of every extent, and for
// all pages of a slab.
#pragma once

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/inspect/jemalloc/structures.h"

namespace mprofiler::tracer::jemalloc {

struct MappedExtent {
  uint64_t extent = 0;  // the address of its Extent
  AddressSpan pages;    // from the first to the last page that leads to it
};

// Whether the tree is that of a build for addresses of 57 bits.
bool is_for_wide_addresses(const InspectedProcess& process, const Build& build, uint64_t extent_map);

// In the order of their pages.
std::vector<MappedExtent> read_extent_map(const InspectedProcess& process, const Roots& roots, ReadingBuilder& reading);

}  // namespace mprofiler::tracer::jemalloc
