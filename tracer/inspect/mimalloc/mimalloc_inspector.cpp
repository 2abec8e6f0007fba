#include "tracer/inspect/mimalloc/mimalloc_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& mimalloc_inspector() {
  static const AllocatorInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
