#include "tracer/sources/source.h"

namespace mprofiler::tracer {

SourceKind probes_source();
SourceKind sampling_source();
SourceKind waits_source();

std::vector<SourceKind> all_sources() { return {probes_source(), sampling_source(), waits_source()}; }

}  // namespace mprofiler::tracer
