// The allocators whose structures the tracer can read. Each has a folder here.
#pragma once

#include <map>

#include "tracer/inspect/glibc/glibc_inspector.h"

namespace mprofiler::tracer {

// By allocators::Allocator::name.
inline std::map<std::string_view, const AllocatorInspector*> all_inspectors() {
  return {{"glibc", &glibc_inspector()}};
}

}  // namespace mprofiler::tracer
