// Lists tcmalloc's spans from its page map.
#pragma once

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/inspect/interface/slab_lists.h"
#include "tracer/inspect/tcmalloc/variables.h"

namespace mprofiler::tracer::gperftools {

// The spans ascend and do not overlap, and each slab has the length of its class. The page map itself and the spans'
// descriptions are added as metadata.
std::vector<Span> read_spans(const InspectedProcess& process, const Variables& variables, ReadingBuilder& reading);

inline SlabSlots slots_of(const Span& slab, const SizeMap& classes) {
  const uint64_t size = classes.size[slab.size_class];
  return {.first = slab.start(), .size = size, .count = slab.pages * kPageBytes / size};
}

}  // namespace mprofiler::tracer::gperftools
