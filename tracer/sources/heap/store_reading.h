#pragma once

#include "tracer/inspect/interface/reading_builder.h"
#include "tracer/recording/recording.h"

namespace mprofiler::tracer {

// Adds the records of a reading to the log. The residency event of reading.record.sample must come after this.
void store_reading(Recording& recording, HeapReading reading);

}  // namespace mprofiler::tracer
