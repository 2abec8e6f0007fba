#pragma once

#include "tracer/targets/core/core_paths.h"
#include "tracer/targets/inspection.h"

namespace mprofiler::tracer {

// Reads the core at once, so that one which cannot be used leaves no trace folder behind. Throws Error.
std::unique_ptr<InspectionTarget> make_core_target(const CorePaths& paths, const Settings& settings);

}  // namespace mprofiler::tracer
