// What to do about a finding. Every output takes these sentences from here.
#pragma once

#include "analyzer/analysis/measurement/site_change.h"

namespace mprofiler::analyzer {

// Whether the finding's live data has gained more than it may go up and down by.
inline bool has_grown(const Finding& finding) {
  return finding.growth && finding.growth->bytes > static_cast<int64_t>(finding.live_bytes / 50);
}

std::string remedy_for(const Finding& finding, const Location& site);
// For the site's largest line; empty if that has no finding.
std::string remedy_for(const SiteChange& site);

}  // namespace mprofiler::analyzer
