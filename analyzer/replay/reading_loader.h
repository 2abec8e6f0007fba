// Loads readings from a trace. Both functions throw FormatError.
#pragma once

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/reading.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer {

// `index` is that of the Reading record, and `sample` the one that it names.
Reading load_reading(const Trace& trace, uint32_t index, std::shared_ptr<const PageSample> sample);

// All blocks of the reading, with their stand-in stacks, as if `thread` had allocated them when the recording began.
BlockMap load_blocks(const Trace& trace, const Reading& reading, ThreadId thread);

}  // namespace mprofiler::analyzer
