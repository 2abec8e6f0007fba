#pragma once

#include "analyzer/render/report/page_data.h"

namespace mprofiler::analyzer {

// The moments of a process that are worth opening, the most important first.
std::vector<Bookmark> choose_bookmarks(Analysis& analysis, const History& history, const std::vector<Moment>& chosen,
                                       size_t fillers);

// At most `most` of a process's marks, evenly chosen, with the last.
std::vector<const logformat::Mark*> evenly_chosen_marks(const Trace& trace, ProcessId process, size_t most);

}  // namespace mprofiler::analyzer
