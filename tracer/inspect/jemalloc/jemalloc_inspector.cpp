#include "tracer/inspect/jemalloc/jemalloc_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& jemalloc_inspector() {
  static const AllocatorInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
