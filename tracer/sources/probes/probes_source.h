#pragma once

#include "tracer/sources/source.h"

namespace mprofiler::tracer {

// Counters and other figures that are read at every tick.
SourceKind probes_source();

}  // namespace mprofiler::tracer
