// The sentences that explain the results and say what to do about them. Every output takes them from here.
#pragma once

#include "analyzer/analysis/measurement/site_change.h"
#include "analyzer/analysis/summary.h"

namespace mprofiler::analyzer {

// One sentence, with the bytes that a fix would save.
std::string remedy_for(const Finding& finding, const Location& site);
// The same for any cause, also those of Blame::holdings.
std::string remedy_for(const Finding& finding, const Location& site, const Snapshot& snapshot);
// For the site's largest line; empty if that wastes nothing.
std::string remedy_for(const SiteChange& site);

// What malloc_trim(0) or a purge would do, with a space before it; empty if that is unknown.
std::string trim_sentence(const Snapshot& snapshot);
// What the figures leave out or assume.
std::vector<std::string> notes_on(const Snapshot& snapshot);
// What explains the memory of the program.
std::vector<std::string> diagnosis_of(const Summary& summary, const Analysis& analysis);

}  // namespace mprofiler::analyzer
