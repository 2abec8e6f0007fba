#include "analyzer/whatif/comparison.h"

#include <fmt/core.h>

#include "analyzer/allocators/known_allocators.h"
#include "analyzer/whatif/caveats.h"
#include "analyzer/whatif/pools.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

std::vector<Outcome> choose_candidates(Analysis& analysis, const Request& request) {
  std::vector<Outcome> outcomes;
  const auto add = [&](const Candidate& candidate) {
    const auto is_same = [&](const Outcome& other) { return other.candidate.name == candidate.name; };
    if (std::ranges::none_of(outcomes, is_same)) outcomes.push_back({.candidate = candidate});
  };
  const Allocator& recorded = analysis.allocator_of(request.moment.process);
  if (request.baseline || recorded.is_known()) {
    add(request.baseline ? *request.baseline : Candidate::parse(recorded.facts.name));
    outcomes.front().is_baseline = true;
  }
  const Candidate base =
      outcomes.empty() ? Candidate::parse(known_allocators().front()->facts.name) : outcomes.front().candidate;
  const auto add_pool = [&](const std::string& site) {
    Candidate pooled = base;
    pooled.name += (base.name.find(':') == std::string::npos ? ":pool=" : ",pool=") + printable(site);
    pooled.pools.push_back(site);
    add(pooled);
  };

  std::ranges::for_each(request.candidates, add);
  std::ranges::for_each(request.pools, add_pool);
  if (!request.adds_usual) return outcomes;
  const ProcessOverview& process = analysis.overview().processes[index_of(request.moment.process)];
  for (const std::string& name : usual_candidates(minus_or_zero(process.exit.time, process.start.time))) {
    add(Candidate::parse(name));
  }
  std::ranges::for_each(blamed_sites(analysis, request.moment), add_pool);
  return outcomes;
}

std::vector<std::string> pool_patterns(const std::vector<Outcome>& outcomes) {
  std::vector<std::string> patterns;
  for (const Outcome& outcome : outcomes) {
    for (const std::string& pattern : outcome.candidate.pools) {
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
  }
  return patterns;
}

Fidelity judge_fidelity(const Comparison& comparison, const Outcome& baseline) {
  Fidelity fidelity{.error = static_cast<int64_t>(baseline.rss_anon - comparison.recorded.rss_anon)};
  double total = 0;
  uint64_t previous = UINT64_MAX;
  for (size_t index = 0; index < comparison.points.size(); ++index) {
    const RecordedPoint& point = comparison.points[index];
    if (!point.measured || std::exchange(previous, point.sample_time) == point.sample_time) continue;
    total += std::abs(static_cast<double>(baseline.curve[index]) - static_cast<double>(point.rss_anon));
    ++fidelity.samples;
  }
  if (fidelity.samples != 0) fidelity.mean_error = to_count(total / static_cast<double>(fidelity.samples));
  return fidelity;
}

// Figures that differ by a few pages are a tie, which the baseline and then the simpler candidate win.
void rank(std::vector<Outcome>& outcomes) {
  constexpr uint64_t kTie = 64 * kKiB;
  for (auto place = outcomes.begin(); place != outcomes.end(); ++place) {
    const auto size = [](const Outcome& one) { return one.run.status == Status::ok ? one.rss_anon : UINT64_MAX; };
    const uint64_t least = size(*std::ranges::min_element(place, outcomes.end(), {}, size));
    const auto first =
        std::find_if(place, outcomes.end(), [&](const Outcome& one) { return size(one) - least < kTie; });
    std::rotate(place, first, first + 1);
  }
}

}  // namespace

const Outcome* Comparison::baseline() const {
  const auto found = std::ranges::find_if(outcomes, &Outcome::is_baseline);
  return found != outcomes.end() && found->run.status == Status::ok ? &*found : nullptr;
}

Comparison compare(Analysis& analysis, const Request& request) {
  if (const auto reason = why_not_replayable(analysis.trace(), request.moment.process)) {
    throw Unsupported("a replay needs every call, but " + *reason);
  }
  std::vector<Outcome> outcomes = choose_candidates(analysis, request);
  const std::vector<std::string> patterns = pool_patterns(outcomes);
  const Script script = compile_script(analysis, request.moment, pools_by_site(analysis, patterns));
  for (size_t pool = 0; pool < patterns.size(); ++pool) {
    const auto names_it = [&](const Candidate& one) { return std::ranges::count(one.pools, patterns[pool]) != 0; };
    const bool is_named =
        std::ranges::count(request.pools, patterns[pool]) != 0 || std::ranges::any_of(request.candidates, names_it);
    if (!is_named || (script.used_pools >> pool & 1) != 0) continue;
    throw Error(fmt::format("no site that allocates matches '{}'; `manalyze sites` lists them", patterns[pool]));
  }
  const Runner runner(analysis.trace().process(request.moment.process), script, patterns, request.run);
  runner.run_all(outcomes);
  rank(outcomes);

  Comparison comparison{.moment = request.moment,
                        .moment_name = analysis.name_of(request.moment),
                        .libc_version = runner.libc_version(),
                        .keeps_pace = request.run.keeps_pace,
                        .calls = script.calls,
                        .threads = script.threads + 1,
                        .duration = script.duration,
                        .points = script.points,
                        .recorded = script.points[script.moment],
                        .outcomes = std::move(outcomes)};
  if (const Outcome* baseline = comparison.baseline()) comparison.fidelity = judge_fidelity(comparison, *baseline);
  comparison.notes = caveats_of(comparison, analysis.trace(), script);
  return comparison;
}

}  // namespace mprofiler::analyzer::whatif
