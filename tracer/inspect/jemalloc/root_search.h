// Finds jemalloc's variables in a module's data by their contents, since a module need not have symbols.
#pragma once

#include "tracer/inspect/interface/module_search.h"
#include "tracer/inspect/jemalloc/structures.h"

namespace mprofiler::tracer::jemalloc {

// An address within the table of size classes, which jemalloc has filled in when it starts since version 5.2.
// It is 0 if the module has none.
uint64_t find_size_table(const ModuleSearch& search);

// Empty if the structures are not those of structures.h.
std::optional<Roots> find_roots(const InspectedProcess& process, const MappedModule& module, uint64_t size_table);

}  // namespace mprofiler::tracer::jemalloc
