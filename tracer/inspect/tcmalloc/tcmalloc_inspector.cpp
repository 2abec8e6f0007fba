#include "tracer/inspect/tcmalloc/tcmalloc_inspector.h"

namespace mprofiler::tracer {

const AllocatorInspector& tcmalloc_inspector() {
  static const AllocatorInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
