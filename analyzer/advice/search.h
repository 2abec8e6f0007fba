// Finds the changes that lower a process's RSS, by replaying its calls with each of them.
#pragma once

#include "analyzer/advice/remedy.h"
#include "analyzer/whatif/runner.h"

namespace mprofiler::analyzer::advice {

// The replays would take longer than the caller is willing to wait.
class TooSlow : public std::exception {};

// Adds the remedies that save at least Advice::least, with notes, and counts the replays. `findings` are those of the
// malloc heap, and `in_force` the allocator's settings. Throws Unsupported if the program as it is cannot be replayed,
// and TooSlow as soon as it is clear that the search would outlast `patience`.
void search_by_replay(Analysis& analysis, const std::vector<Finding>& findings, const Environment& in_force,
                      whatif::RunOptions options, std::optional<uint64_t> patience, Advice& advice);

}  // namespace mprofiler::analyzer::advice
