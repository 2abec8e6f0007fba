#pragma once

#include "tracer/symbols/debug_search.h"

namespace mprofiler::tracer {

// Appends symbols to the trace at `path`, for frames that lack a name or a line. Only files with a module's build id
// are used. Throws Error, also if the only files found were of another build.
void symbolize_trace(const std::string& path, const DebugSearch& search);

}  // namespace mprofiler::tracer
