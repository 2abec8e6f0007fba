// The small, nested part of the page's data. analyzer/page/data/types.ts has the shapes. Every list is bounded.
#pragma once

#include "analyzer/analysis/explanation.h"
#include "analyzer/render/report/part.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

struct PageOpening {
  bool opens_one_process = false;
  std::vector<ProcessId> processes;  // to choose from; the page opens with the first
  std::vector<std::string> sections;
};

void add_main_json(Part& part, Analysis& analysis, const PageOpening& opening);

// Without a layout there is no snapshot. An explanation of several processes is joined by that of the moment's own.
void add_moment_json(Part& part, Analysis& analysis, const Moment& moment, const HeapLayout& heap,
                     const Snapshot* snapshot, const Explanation& explanation);

// The JSON for page/sections/waits_section.ts, of about `max_bytes` at most; empty if the trace has no waits.
std::string waits_section_json(Analysis& analysis, size_t max_bytes);

// For page/sections/leaks_section.ts. Empty if the trace has no references.
std::string leaks_section_json(Analysis& analysis);

}  // namespace mprofiler::analyzer
