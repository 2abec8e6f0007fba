#pragma once

#include "analyzer/whatif/comparison.h"

namespace mprofiler::analyzer::whatif {

// Those that hold for any replay of the process.
std::vector<std::string> caveats_on_replay(const Trace& trace, ProcessId id, const Script& script);

// Sentences on every known reason why a real run could differ from these figures.
std::vector<std::string> caveats_of(const Comparison& comparison, const Trace& trace, const Script& script);

}  // namespace mprofiler::analyzer::whatif
