#pragma once

#include "tracer/sources/source.h"

namespace mprofiler::tracer {

// --cpu and --faults: stack samples from perf events.
SourceKind sampling_source();

}  // namespace mprofiler::tracer
