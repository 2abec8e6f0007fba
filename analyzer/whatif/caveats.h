#pragma once

#include "analyzer/whatif/comparison.h"

namespace mprofiler::analyzer::whatif {

// Whether two figures of about this size differ by more than a replay usually errs.
bool is_far(uint64_t difference, uint64_t size);

// A clause. Empty if this machine has the recorded page size.
std::string caveat_on_pages(const Trace& trace);

// Empty if the replay ran on the recorded release of glibc, or if that is not known.
std::string caveat_on_glibc(const logformat::Process& process, const std::string& replayed);

// Sentences on why any replay of the process could differ from a real run.
std::vector<std::string> caveats_on_replay(const Trace& trace, ProcessId id, const Script& script);

// Sentences on every known reason why a real run could differ from these figures.
std::vector<std::string> caveats_of(const Comparison& comparison, const Trace& trace, const Script& script);

}  // namespace mprofiler::analyzer::whatif
