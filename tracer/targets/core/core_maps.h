// Makes of a core's segments and notes what /proc/PID/maps would have said.
#pragma once

#include "tracer/targets/core/mapped_files.h"

namespace mprofiler::tracer {

// With [stack], [vdso] and [vvar]. A core does not say which mappings were shared.
std::vector<MapsLine> list_core_mappings(const CoreFile& core, const MappedFiles& files);

// Names [heap], and the mappings that are taken to be shared, which needs the modules.
void complete_core_mappings(std::vector<MapsLine>& maps, const MappedModules& modules);

}  // namespace mprofiler::tracer
