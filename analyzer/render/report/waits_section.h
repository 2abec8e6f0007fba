#pragma once

#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

// The JSON for page/sections/waits_section.ts, of about `max_bytes` at most; empty if the trace has no waits.
std::string waits_section_json(Analysis& analysis, size_t max_bytes);

}  // namespace mprofiler::analyzer
