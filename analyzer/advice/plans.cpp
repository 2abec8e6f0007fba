#include "analyzer/advice/plans.h"

#include "analyzer/allocators/known_allocators.h"

namespace mprofiler::analyzer::advice {
namespace {

bool changes_anything(const Trial& trial, const Environment& in_force) {
  return std::ranges::any_of(
      trial.settings, [&](const auto& setting) { return setting_or(in_force, setting.first, "") != setting.second; });
}

bool is_called_for(const Trial& trial, const Situation& situation, const std::vector<Finding>& findings) {
  const auto calls_for_it = [&](const Finding& finding) {
    return finding.cause == trial.only_for && finding.bytes >= situation.least / 2;
  };
  return situation.threads >= trial.least_threads && (!trial.only_for || std::ranges::any_of(findings, calls_for_it)) &&
         changes_anything(trial, situation.in_force);
}

bool contradict(const Trial& one, const Trial& other) {
  return std::ranges::any_of(one.settings, [&](const auto& setting) {
    return setting_or(other.settings, setting.first, setting.second) != setting.second;
  });
}

}  // namespace

Plan Plan::without(size_t change) const {
  Plan rest = *this;
  if (change < trials.size()) {
    rest.trials.erase(rest.trials.begin() + change);
  } else {
    rest.pools.erase(rest.pools.begin() + (change - trials.size()));
  }
  return rest;
}

whatif::Candidate Plan::candidate() const {
  whatif::Candidate candidate{.name = allocator->facts.name, .allocator = allocator};
  for (const Trial* trial : trials) candidate.settings.insert(trial->settings.begin(), trial->settings.end());
  for (const Finding* finding : pools) candidate.pools.push_back(pool_name(finding->site));
  return candidate;
}

std::string pool_name(SiteId site) { return std::to_string(index_of(site)); }

std::vector<const Finding*> findings_to_pool(const std::vector<Finding>& findings, const Sites& sites, uint64_t least) {
  constexpr size_t kMostPools = 6;
  std::vector<const Finding*> chosen;
  for (const Finding& finding : findings) {
    if (chosen.size() == kMostPools || finding.bytes < least / kMostPools) break;
    if (finding.cause == Cause::not_purged || !can_have_pool(sites.location(finding.site))) continue;
    if (std::ranges::count(chosen, finding.site, &Finding::site) == 0) chosen.push_back(&finding);
  }
  return chosen;
}

Plans make_plans(const Situation& situation, const std::vector<Finding>& findings,
                 const std::vector<const Finding*>& pools) {
  constexpr size_t kPoolsTriedAlone = 3;
  const Allocator* own = situation.allocator;
  std::vector<Plan> plans, later;
  Plan everything{own, {}, pools};
  for (const Trial& trial : own->facts.remedial_trials) {
    if (!is_called_for(trial, situation, findings)) continue;
    const bool agrees =
        std::ranges::none_of(everything.trials, [&](const Trial* other) { return contradict(trial, *other); });
    (agrees || trial.only_for ? plans : later).push_back({own, {&trial}});
    if (agrees) everything.trials.push_back(&trial);
  }
  for (const Allocator* other : known_allocators()) {
    if (other == own || !situation.is_replaceable || other->facts.libraries.empty()) continue;
    plans.push_back({other, {&other->facts.remedial_trials.front()}});
  }
  for (const Finding* finding : std::span(pools).first(std::min(pools.size(), kPoolsTriedAlone))) {
    plans.push_back({own, {}, {finding}});
  }
  for (const Plan& joint : {Plan{own, {}, pools}, Plan{own, everything.trials}}) {
    if (joint.size() > 1 && std::ranges::count(plans, joint) == 0) plans.push_back(joint);
  }
  if (!pools.empty() && !everything.trials.empty()) later.push_back(everything);
  return {plans, later};
}

}  // namespace mprofiler::analyzer::advice
