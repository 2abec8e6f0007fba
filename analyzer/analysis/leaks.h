#pragma once

#include "analyzer/analysis/profile.h"
#include "analyzer/references/leak_report.h"

namespace mprofiler::analyzer {

// The moment that is looked at for leaks unless the user names one. Throws Unsupported if there are no references.
inline Moment usual_moment_for_leaks(Analysis& analysis, std::optional<uint32_t> pid) {
  return analysis.overview().processes[index_of(largest_scanned_process(analysis, pid))].sustained;
}

inline LeakRequest leak_request_for(Analysis& analysis, const MomentSpec& at, std::optional<uint32_t> pid) {
  const bool is_exact = at.kind != MomentSpec::Kind::sustained;
  return {.moment = is_exact ? analysis.resolve(at, pid) : usual_moment_for_leaks(analysis, pid), .is_exact = is_exact};
}

// Without the holders' steps. Empty if the process has no references.
inline std::optional<LeakReport> leaks_for_summary(Analysis& analysis, const MomentSpec& at,
                                                   std::optional<uint32_t> pid) try {
  if (!has_references(analysis.trace())) return std::nullopt;
  LeakRequest request = leak_request_for(analysis, at, pid);
  request.wants_steps = false;
  return report_leaks(analysis, request);
} catch (const Unsupported&) {
  return std::nullopt;
}

inline Profile profile_of(const LeakedStacks& leaked) {
  std::vector<StackWeight> weights;
  weights.reserve(leaked.bytes.size());
  for (const auto& [stack, bytes] : leaked.bytes) weights.push_back({stack, bytes});
  Profile profile = Profile::of(Metric::leaked, std::move(weights), leaked.are_estimated);
  profile.suppressed = leaked.suppressed_bytes;
  return profile;
}

inline Profile leaked_profile(Analysis& analysis, const ProfileRequest& request) {
  const std::optional<uint32_t> pid = request.scope.pid;
  const auto moment = request.has_moment ? std::optional(analysis.resolve(request.at, pid)) : std::nullopt;
  return profile_of(leaked_stacks(analysis, moment, pid));
}

}  // namespace mprofiler::analyzer
