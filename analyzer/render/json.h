// The result types as JSON, as docs/json.md describes them. Include <nlohmann/json.hpp> to use the values.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/summary.h"

namespace mprofiler::analyzer {

using Json = nlohmann::ordered_json;

// {function, file, line, module}
Json json_of(const Location& location);
// An array of locations, leaf first.
Json json_of(StackId stack, const Stacks& stacks, Stacks::Leaf leaf = Stacks::Leaf::caller_of_allocator);
// {complete, lost_events, cut_short, sampled, attached_late, traces_allocations, warnings}: every result starts so.
Json json_of(const Quality& quality);
// {pid, position, time}
Json json_of(const Moment& moment, const Trace& trace);
Json json_of(const Ledger& ledger);
Json json_of(const Ratios& ratios);
Json json_of(const Finding& finding, const Analysis& analysis);
// `top` limits the lists of findings, sites and regions.
Json json_of(const Snapshot& snapshot, const Analysis& analysis, size_t top = 50);
Json json_of(const History& history, const Analysis& analysis);
Json json_of(const Summary& summary, const Analysis& analysis);
Json json_of(const Profile& profile, const Analysis& analysis, size_t top);

// Indented, with a final line break.
std::string json_text(const Json& json);

// For callers that only print, and so need not compile the JSON library.
std::string json_text(const Snapshot& snapshot, const Analysis& analysis, size_t top);
std::string json_text(const History& history, const Analysis& analysis);
std::string json_text(const Summary& summary, const Analysis& analysis);
std::string json_text(const Profile& profile, const Analysis& analysis, size_t top);
// A JSON string, with its quotes.
std::string json_string(const std::string& text);
// The members of json_of(quality), without braces, to start a streamed object.
std::string json_members(const Quality& quality);

}  // namespace mprofiler::analyzer
