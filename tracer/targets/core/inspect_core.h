#pragma once

#include "tracer/inspect/heap_readers.h"
#include "tracer/inspect/references/heap_references.h"
#include "tracer/targets/core/core_paths.h"

namespace mprofiler::tracer {

struct CoreInspection {
  std::string name;  // as ps showed it
  logformat::Process process;
  std::vector<std::string> environment, notices;
  logformat::Residency sample;
  HeapReaders readers;
  HeapReading reading;
  std::optional<HeapReferences> references;
};

// Gives the part of a damaged core that is sound. Throws Error if there is none. With `modules`, it also finds
// the references.
CoreInspection inspect_core(const CorePaths& paths, ModuleCatalogue* modules = nullptr);

}  // namespace mprofiler::tracer
