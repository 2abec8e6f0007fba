#pragma once

#include "tracer/inspect/interface/allocator_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& tcmalloc_inspector();

}  // namespace mprofiler::tracer
