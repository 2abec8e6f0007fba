// The result types as JSON, as docs/json.md describes them.
#pragma once

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/summary.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

// {function, file, line, module}
Json json_of(const Location& location);
// An array of locations, leaf first.
Json json_of(StackId stack, const Stacks& stacks, Stacks::Leaf leaf = Stacks::Leaf::caller_of_allocator);
// {complete, lost_events, cut_short, sampled, attached_late, ...}: every result starts so.
Json json_of(const Quality& quality);
// {pid, position, time}
Json json_of(const Moment& moment, const Trace& trace);
Json json_of(const Ledger& ledger);
Json json_of(const Ratios& ratios);
// `top` limits the lists of findings, sites and regions.
Json json_of(const Snapshot& snapshot, const Analysis& analysis, size_t top = 50);
Json json_of(const History& history, const Analysis& analysis);
Json json_of(const Summary& summary, const Analysis& analysis);
Json json_of(const Profile& profile, const Analysis& analysis, size_t top);

}  // namespace mprofiler::analyzer
