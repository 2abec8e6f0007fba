#pragma once

#include "analyzer/advice/remedy.h"
#include "analyzer/whatif/runner.h"

namespace mprofiler::analyzer::advice {

// `snapshot` is of the explanation's moment. With `patience`, the result is empty if the replays would take longer than
// that, or much of the machine's memory.
std::optional<Advice> advise(Analysis& analysis, const Snapshot& snapshot, const Explanation& explanation,
                             const whatif::RunOptions& options, std::optional<uint64_t> patience = std::nullopt);

// For a trace that has no layout: only what lies outside the heap can be advised on.
Advice advise_without_layout(Analysis& analysis, const Moment& moment, const Explanation& explanation);

}  // namespace mprofiler::analyzer::advice
