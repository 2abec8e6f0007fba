// What a MOMENT means on the page. Every answer comes from Analysis::resolve, as that of --at does: the server asks it
// for each moment, and a file holds its answers as tables, which page/data/locate.ts reads.
#pragma once

#include "analyzer/render/json_writer.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

// {process, position, time}
Json page_json_of(const Moment& moment);

// As with --pid, but for one of the programs that the pid ran. The result may lie outside the life of the process.
Moment resolve_for_process(Analysis& analysis, const MomentSpec& spec, ProcessId process);

// The moments that have names, each with its `text`. Of several with one text, the last is meant.
Json named_moments_json(Analysis& analysis);

// Ascending: from each of these moments on, a time or an event means its process. It is exact while one of the first
// `processes`, which are the largest, runs.
Json leads_json(Analysis& analysis, const std::vector<ProcessId>& processes);

}  // namespace mprofiler::analyzer
