#pragma once

#include "tracer/sources/source.h"

namespace mprofiler::tracer {

// Counters and other figures that are read at every tick.
SourceKind probes_source();
// Does the whole job for --list-probes and for the helper process of a plugin. False if neither is asked for.
bool run_probe_command(const Arguments& arguments);

}  // namespace mprofiler::tracer
