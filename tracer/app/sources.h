#pragma once

#include "tracer/sources/perf/sampling_source.h"
#include "tracer/sources/probes/probes_source.h"
#include "tracer/sources/waits/waits_source.h"

namespace mprofiler::tracer {

inline std::vector<SourceKind> all_sources() { return {probes_source(), sampling_source(), waits_source()}; }

}  // namespace mprofiler::tracer
