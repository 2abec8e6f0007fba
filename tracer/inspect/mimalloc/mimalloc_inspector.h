#pragma once

#include "tracer/inspect/interface/allocator_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& mimalloc_inspector();

}  // namespace mprofiler::tracer
