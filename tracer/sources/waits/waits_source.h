#pragma once

#include "tracer/sources/source.h"

namespace mprofiler::tracer {

// --waits: what each thread waits for.
SourceKind waits_source();

}  // namespace mprofiler::tracer
