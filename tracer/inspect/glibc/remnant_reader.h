// A core that is cut short loses its highest addresses first, and libc's data, with malloc's arena and parameters, is
// among them. The heaps lie lower, and their chunks can be walked by their headers alone.
#pragma once

#include "tracer/inspect/interface/heap_reader.h"

namespace mprofiler::tracer::glibc {

// Null if nothing looks like one of glibc's heaps. Its reading always has a problem, since it cannot see the caches.
std::unique_ptr<HeapReader> find_remnants(const InspectedProcess& process);

}  // namespace mprofiler::tracer::glibc
