#pragma once

#include "tracer/inspect/interface/allocator_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& glibc_inspector();

}  // namespace mprofiler::tracer
