#pragma once

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer::glibc {

// The part of the module's code that holds malloc's functions, or all of it if they cannot be told apart.
AddressSpan find_malloc_code(const InspectedProcess& process, const MappedModule& module, uint64_t main_arena);

}  // namespace mprofiler::tracer::glibc
