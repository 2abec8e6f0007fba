// The analyses' results as columns of a part.
#pragma once

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/profile.h"
#include "analyzer/render/report/part.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

// The `most` heaviest stacks. The others are summed up for the `most` heaviest sites, and the rest is only in the
// total. The columns are named after the metric, behind `prefix`.
void add_profile_columns(Part& part, const Profile& profile, const Analysis& analysis, size_t most,
                         const std::string& prefix = "");

void add_point_columns(Part& part, const HistoryPoint& point);
void add_history_columns(Part& part, const History& history, const Analysis& analysis);

// Counters, probes and the rates of stack samples between two times, within about `most_points` points in all.
void add_series_columns(Part& part, const Trace& trace, uint64_t from, uint64_t to, size_t most_points);

// Those that probes or stack samples tell apart in a trace that has no record of its processes, as under --no-trace.
std::vector<uint32_t> bare_pids(const Trace& trace);

// Adds the names of sites and threads, and the frames of stacks, until about `allowance` bytes are spent before
// compression. It takes from the lists in turn, so that each keeps its most important. True if nothing is left out.
bool add_name_columns(Part& part, const Analysis& analysis, const std::vector<const UsedIds*>& lists,
                      uint64_t allowance);

}  // namespace mprofiler::analyzer
