#pragma once

#include "tracer/inspect/glibc/structures.h"
#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer::glibc {

struct FoundMalloc {
  HeapReader::Identity identity;
  Malloc malloc;
};

// Finds malloc's variables by their invariants, with no symbols. Empty if there is no glibc, or its malloc has not been
// used. Throws Error if it is not understood.
std::optional<FoundMalloc> find_malloc(const InspectedProcess& process);

}  // namespace mprofiler::tracer::glibc
