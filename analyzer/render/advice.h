// The sentences that explain a whole snapshot or summary. Every output takes them from here.
#pragma once

#include "analyzer/analysis/summary.h"

namespace mprofiler::analyzer {

// What malloc_trim(0) or a purge would do, with a space before it; empty if that is unknown.
std::string trim_sentence(const Snapshot& snapshot);
// What the figures leave out or assume.
std::vector<std::string> doubts_about(const Snapshot& snapshot);
// Those, after what holds for any heap of this allocator.
std::vector<std::string> notes_on(const Snapshot& snapshot);
// What explains the memory of the program.
std::vector<std::string> diagnosis_of(const Summary& summary, const Analysis& analysis);

}  // namespace mprofiler::analyzer
