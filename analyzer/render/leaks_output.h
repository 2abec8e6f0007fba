// What the references say, in words and as JSON.
#pragma once

#include "analyzer/analysis/leaks.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

// "g_cache", "g_index and g_list", or "the stack of thread 41 (server), in main".
std::string describe(const Holder& holder);
// "Session from accept_one (server.cpp:41)" or "blocks of 64 B".
std::string describe(const HolderStep& step, const Sites& sites);

std::string describe(const LeakSite& site, const Sites& sites);
// "direct", "in cycles; 2 MiB hangs on them" and the like.
std::string loss_text(const LeakSite& site, const Sites& sites);
// "grows: +2 MiB" or "steady". Empty if that is unknown.
std::string growth_text(const Holder& holder);

// One sentence: whether memory leaks, grows without bound, or is bounded.
std::string verdict_of(const LeakReport& report, const Analysis& analysis);
// What to do first about live data, as a clause. Empty unless a leak or a growing holder has a tenth of the heap.
std::string step_for_leaks(const LeakReport& report, const Analysis& analysis);

// `top` limits each list.
std::string leaks_text(const LeakReport& report, Analysis& analysis, size_t top, size_t frames);
Json json_of(const LeakReport& report, Analysis& analysis, size_t top);

}  // namespace mprofiler::analyzer
