// What to do about a finding. Every output takes these sentences from here.
#pragma once

#include "analyzer/analysis/measurement/site_change.h"

namespace mprofiler::analyzer {

std::string remedy_for(const Finding& finding, const Location& site);
// For the site's largest line; empty if that has no finding.
std::string remedy_for(const SiteChange& site);

}  // namespace mprofiler::analyzer
