// The allocators whose structures the tracer can read. Each has a folder here.
#pragma once

#include <map>

#include "tracer/inspect/glibc/glibc_inspector.h"
#include "tracer/inspect/jemalloc/jemalloc_inspector.h"
#include "tracer/inspect/mimalloc/mimalloc_inspector.h"
#include "tracer/inspect/tcmalloc/tcmalloc_inspector.h"

namespace mprofiler::tracer {

// By allocators::Allocator::name.
inline std::map<std::string_view, const AllocatorInspector*> all_inspectors() {
  return {{"glibc", &glibc_inspector()},
          {"jemalloc", &jemalloc_inspector()},
          {"mimalloc", &mimalloc_inspector()},
          {"tcmalloc", &tcmalloc_inspector()}};
}

}  // namespace mprofiler::tracer
