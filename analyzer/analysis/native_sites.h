// A budget that was written before Python's lines were recorded names a native site, and must go on matching it.
#pragma once

#include "analyzer/analysis/profile.h"

namespace mprofiler::analyzer {

// The site that the stack has in a profile of this metric when its Python frames are left out.
inline SiteId native_site_of(StackId stack, Metric metric, const Analysis& analysis) {
  const Stacks& stacks = analysis.stacks();
  if (!is_stack_sample(metric) || stack == StackId::none) return analysis.sites().native_of(stack);
  return analysis.sites().at(stacks.locations_of(stacks.frame_of(stack)).front());
}

// The weight of the stacks that the pattern names by their native site only, by that site.
inline std::map<SiteId, uint64_t> match_native_sites(const std::string& pattern, const Profile& profile,
                                                     const Analysis& analysis) {
  const Sites& sites = analysis.sites();
  std::map<SiteId, bool> known;
  const auto matches = [&](SiteId site) {
    const auto [entry, is_new] = known.try_emplace(site);
    if (is_new) entry->second = site_matches(pattern, sites.location(site));
    return entry->second;
  };
  std::map<SiteId, uint64_t> weights;
  for (const auto& [stack, weight] : profile.stacks) {
    const bool is_by_leaf = is_stack_sample(profile.metric) && !sites.location(sites.of(stack)).is_python;
    if (!sites.has_runtime_site(stack) || is_by_leaf || matches(sites.of(stack))) continue;
    if (const SiteId native = native_site_of(stack, profile.metric, analysis); matches(native))
      weights[native] += weight;
  }
  return weights;
}

}  // namespace mprofiler::analyzer
