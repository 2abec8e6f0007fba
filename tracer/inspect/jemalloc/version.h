#pragma once

#include "tracer/inspect/interface/inspected_process.h"

namespace mprofiler::tracer::jemalloc {

// Such as "5.3.0", or "5.3.0-12" for the twelfth commit after it. Empty if the module's constants hold no version of
// jemalloc's. A build from sources that lack the version calls itself "0.0.0".
std::string find_version(const InspectedProcess& process, const MappedModule& module);

// Whether the structures may be those of structures.h. They are checked in any case.
bool may_be_understood(std::string_view version);

}  // namespace mprofiler::tracer::jemalloc
