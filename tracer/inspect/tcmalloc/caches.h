// Reads the freed blocks that tcmalloc keeps away from their spans: in the threads' caches, and in the transfer caches
// that pass batches between them. ReleaseFreeMemory empties neither.
#pragma once

#include <span>

#include "tracer/inspect/tcmalloc/page_map.h"

namespace mprofiler::tracer::gperftools {

// `central` has an entry for each class, or is empty if it could not be read.
void read_caches(const InspectedProcess& process, const Variables& variables, std::span<const Span> spans,
                 std::span<const CentralList> central, ReadingBuilder& reading);

}  // namespace mprofiler::tracer::gperftools
