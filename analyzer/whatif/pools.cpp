#include "analyzer/whatif/pools.h"

#include <fmt/core.h>

#include "analyzer/analysis/blame.h"
#include "analyzer/trace/names.h"
#include "analyzer/whatif/worker_protocol.h"

namespace mprofiler::analyzer::whatif {
namespace {

std::vector<SiteId> sites_in_use(const Analysis& analysis) {
  std::vector<bool> seen(analysis.sites().count());
  std::vector<SiteId> sites;
  for (uint32_t stack = 0; stack < analysis.stacks().count(); ++stack) {
    const SiteId site = analysis.sites().of(StackId{stack});
    if (!seen[index_of(site)]) sites.push_back(site);
    seen[index_of(site)] = true;
  }
  return sites;
}

// The plainest pattern that names this site alone, else the narrowest.
std::string pattern_for(const Analysis& analysis, SiteId site) {
  const Location& location = analysis.sites().location(site);
  std::vector<std::string> patterns{location.has_symbol ? short_function_name(location.function) : location.function};
  if (location.file.empty()) return patterns.front();
  patterns.push_back(fmt::format("{}:{}", base_name(location.file), location.line));
  patterns.push_back(fmt::format("{}:{}", location.file, location.line));
  const std::vector<SiteId> sites = sites_in_use(analysis);
  const auto unique = std::ranges::find_if(patterns, [&](const std::string& pattern) {
    return std::ranges::none_of(
        sites, [&](SiteId other) { return other != site && site_matches(pattern, analysis.sites().location(other)); });
  });
  return unique == patterns.end() ? patterns.back() : *unique;
}

}  // namespace

std::vector<uint64_t> pools_by_site(const Analysis& analysis, const std::vector<std::string>& patterns) {
  if (patterns.size() > kMostPools) throw Error(fmt::format("at most {} pools can be tried at once", kMostPools));
  std::vector<uint64_t> pools(analysis.sites().count());
  for (const SiteId site : sites_in_use(analysis)) {
    for (size_t pool = 0; pool < patterns.size(); ++pool) {
      if (site_matches(patterns[pool], analysis.sites().location(site))) pools[index_of(site)] |= uint64_t{1} << pool;
    }
  }
  return pools;
}

std::vector<std::string> blamed_sites(Analysis& analysis, const Moment& moment) {
  constexpr size_t kTried = 2;
  const Blame blame = assign_blame(analysis.heap_at(moment), analysis, moment.time);
  std::vector<std::string> patterns;
  for (const Finding& finding : blame.findings) {
    if (patterns.size() == kTried || finding.bytes < std::max(kMiB, blame.findings.front().bytes / 10)) break;
    if (finding.site == SiteId::unknown) continue;
    const std::string pattern = pattern_for(analysis, finding.site);
    if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
  }
  return patterns;
}

}  // namespace mprofiler::analyzer::whatif
