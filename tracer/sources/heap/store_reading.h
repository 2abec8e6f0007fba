#pragma once

#include "tracer/inspect/references/heap_references.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

// Adds the records of a reading to the log. The residency event of reading.record.sample must come after this.
void store_reading(Recording& recording, HeapReading reading, std::optional<HeapReferences> references = std::nullopt);

inline ModuleCatalogue module_catalogue_for(const Settings& settings) {
  return ModuleCatalogue({.folders = settings.debug_dirs, .uses_debuginfod = settings.uses_debuginfod});
}

}  // namespace mprofiler::tracer
