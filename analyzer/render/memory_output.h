// The memory of all processes together, as text and as JSON.
#pragma once

#include "analyzer/analysis/explanation.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

Json json_of(const ServiceMemory& memory, const Trace& trace);

// What the total leaves out, and how it differs from the charge of a cgroup.
std::vector<std::string> notes_on(const ServiceMemory& memory);
// The total with those notes; a cgroup without a limit only if `is_full`. Empty if the trace has none.
std::string memory_text(const Explanation& explanation, bool is_full = true);
// Empty for a single process. `heaps` adds the figures of those whose heap was read.
std::string processes_text(const Explanation& explanation, const std::vector<ReadMoment>& heaps, const Trace& trace,
                           size_t top);

}  // namespace mprofiler::analyzer
