#include "analyzer/advice/search.h"

#include <fmt/core.h>

#include <chrono>
#include <deque>

#include "analyzer/advice/plans.h"
#include "analyzer/whatif/caveats.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::advice {
namespace {

using whatif::Outcome;
using whatif::Status;

struct Tried {
  Plan plan;
  Outcome outcome;
};

int64_t difference(uint64_t after, uint64_t before) { return static_cast<int64_t>(after - before); }

bool is_part_of(const Plan& part, const Plan& whole) {
  const auto all_in = [](const auto& some, const auto& all) {
    return std::ranges::all_of(some, [&](const auto* change) { return std::ranges::count(all, change) != 0; });
  };
  return part.allocator == whole.allocator && all_in(part.trials, whole.trials) && all_in(part.pools, whole.pools);
}

class Search {
 public:
  Search(const whatif::Runner& runner, const whatif::RecordedPoint& recorded, Advice& advice)
      : runner_(runner), recorded_(recorded), advice_(advice) {}

  // The first plan must be the program as it is.
  void try_out(const std::vector<Plan>& plans) {
    std::vector<Plan> fresh;
    std::vector<Outcome> outcomes;
    for (const Plan& plan : plans) {
      if (std::ranges::count(tried_, plan, &Tried::plan) != 0) continue;
      fresh.push_back(plan);
      outcomes.push_back({.candidate = plan.candidate()});
    }
    runner_.run_all(outcomes);
    for (size_t index = 0; index < fresh.size(); ++index) tried_.push_back({fresh[index], std::move(outcomes[index])});
    advice_.replays = tried_.size();
  }

  // Of changes that do better together than any part of them, finds those that are needed.
  void prune(const Plan& plan) {
    if (plan.size() < 2 || !(adds_to_its_parts(result_of(plan), false) || adds_to_its_parts(result_of(plan), true)))
      return;
    std::vector<Plan> lesser;
    lesser.reserve(plan.size());
    for (size_t change = 0; change < plan.size(); ++change) lesser.push_back(plan.without(change));
    try_out(lesser);
    const bool with_trim = adds_to_its_parts(result_of(plan), true);
    const uint64_t whole = saving(result_of(plan), with_trim);
    Plan needed = plan;
    for (size_t change = plan.size(); change-- > 0;) {
      if (saving(result_of(lesser[change]), with_trim) >= whole - whole / 20) needed = needed.without(change);
    }
    try_out({needed});
  }

  void add_remedies() const {
    for (const Tried& tried : tried_) {
      for (const bool with_trim : {false, true}) {
        if (adds_to_its_parts(tried, with_trim)) advice_.remedies.push_back(remedy_of(tried, with_trim));
      }
      const bool is_missing = tried.outcome.run.status == Status::not_installed;
      if (tried.outcome.run.status == Status::ok || (!is_missing && tried.plan.size() > 1)) continue;
      advice_.notes.push_back(fmt::format("{} was not tried: it {}.",
                                          is_missing ? tried.outcome.candidate.name : "A change",
                                          tried.outcome.run.problem));
    }
    if (error() == 0) return;
    advice_.notes.push_back(fmt::format(
        "The replay of the program as it is differs from the recording by {}, so only savings far above that count "
        "as checked.",
        format_size(error())));
  }

  // Without a trim of the allocator's, a pool may need a setting that does nothing by itself.
  bool do_settings_matter() const {
    return !advice_.allocator->facts.has_trim || std::ranges::any_of(tried_, [&](const Tried& tried) {
      return tried.plan.allocator == advice_.allocator && !tried.plan.trials.empty() &&
             saving(tried, false) >= advice_.least;
    });
  }

  const Outcome& baseline() const { return tried_.front().outcome; }

 private:
  const Tried& result_of(const Plan& plan) const { return *std::ranges::find(tried_, plan, &Tried::plan); }

  // 0 if it is as small as usual.
  uint64_t error() const {
    if (baseline().depends_on_timers || !recorded_.measured) return 0;
    const uint64_t bytes = std::abs(difference(baseline().rss_anon, recorded_.rss_anon));
    return whatif::is_far(bytes, recorded_.rss_anon) ? bytes : 0;
  }

  // The errors of two replays cancel. But a replay is faster than the program, so where the allocator returns memory by
  // a clock, only the recording knows what the program as it is holds.
  uint64_t saving(const Tried& tried, bool with_trim) const {
    const Outcome& outcome = tried.outcome;
    if (outcome.run.status != Status::ok) return 0;
    uint64_t before = baseline().rss_anon;
    if (baseline().depends_on_timers && recorded_.at_sample) {
      before = outcome.depends_on_timers && !with_trim ? std::min(before, recorded_.rss_anon) : recorded_.rss_anon;
    }
    if (error() != 0) before = std::min(before, recorded_.rss_anon);
    return minus_or_zero(before, with_trim ? outcome.after_purge : outcome.rss_anon);
  }

  // Whether it saves enough, and notably more than any smaller set of its changes.
  bool adds_to_its_parts(const Tried& tried, bool with_trim) const {
    const bool is_replaced = tried.plan.allocator != advice_.allocator;
    const bool can_trim = !is_replaced && !(tried.plan.size() != 0 && advice_.allocator->facts.purges_in_part);
    if (with_trim && !can_trim) return false;
    uint64_t best_part = with_trim ? saving(tried, false) : 0;
    // Whoever changes the code can add a trim, which is surer than a setting that makes the heap's top fall.
    const bool may_trim = with_trim || (can_trim && !tried.plan.pools.empty() && !tried.plan.trials.empty());
    for (const Tried& other : tried_) {
      if (&other == &tried || !is_part_of(other.plan, tried.plan)) continue;
      best_part = std::max({best_part, saving(other, false), saving(other, may_trim)});
    }
    // Another allocator changes much else, and its own size varies by a few MiB.
    const uint64_t least = is_replaced ? std::max(2 * advice_.least, advice_.rss_anon / 10) : advice_.least;
    return saving(tried, with_trim) >= best_part + std::max(least, best_part / 10);
  }

  Remedy remedy_of(const Tried& tried, bool with_trim) const {
    const auto& [plan, outcome] = tried;
    const uint64_t saves = saving(tried, with_trim);
    Remedy remedy{.kind = !plan.pools.empty()    ? Remedy::Kind::code
                          : !plan.trials.empty() ? Remedy::Kind::setting
                                                 : Remedy::Kind::call,
                  .saves = saves,
                  .is_checked = error() <= saves / 5,
                  .with_trim = with_trim && plan.size() != 0,
                  .replacement = plan.allocator != advice_.allocator ? plan.allocator : nullptr,
                  .environment = plan.trials.empty() ? Environment() : outcome.environment,
                  .cost = {{.allocator_time = difference(outcome.run.allocator_time, baseline().run.allocator_time),
                            .page_faults = difference(outcome.run.page_faults, baseline().run.page_faults),
                            .peak_rss_anon = difference(outcome.peak_rss_anon, baseline().peak_rss_anon),
                            .purge_time = with_trim ? outcome.run.purge_time : 0}}};
    if (remedy.replacement == nullptr) remedy.environment.erase("LD_PRELOAD");
    for (const Finding* finding : plan.pools) remedy.findings.push_back(*finding);
    for (const Trial* trial : plan.trials) {
      if (!trial->caution.empty()) remedy.cautions.push_back(trial->caution);
    }
    return remedy;
  }

  const whatif::Runner& runner_;
  const whatif::RecordedPoint& recorded_;
  Advice& advice_;
  std::deque<Tried> tried_;
};

uint64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

void search_by_replay(Analysis& analysis, const std::vector<Finding>& findings, const Environment& in_force,
                      whatif::RunOptions options, std::optional<uint64_t> patience, Advice& advice) {
  const uint64_t start = now();
  const logformat::Process& process = analysis.trace().process(advice.moment.process);
  const std::vector<const Finding*> pools = findings_to_pool(findings, analysis.sites(), advice.least);
  std::vector<uint64_t> pools_by_site(analysis.sites().count());
  std::vector<std::string> names;
  for (const Finding* finding : pools) {
    pools_by_site[index_of(finding->site)] = uint64_t{1} << names.size();
    names.push_back(pool_name(finding->site));
  }
  const whatif::Script script = whatif::compile_script(analysis, advice.moment, pools_by_site);
  options.ends_at_moment = true;
  if (patience) options.time_limit = *patience / 2;
  const whatif::Runner runner(process, script, names, options);

  // A program that has another allocator may call that allocator's own functions.
  const bool is_linked_in = process.allocator_path == process.executable;
  const Plans plans = make_plans({.allocator = advice.allocator,
                                  .in_force = in_force,
                                  .is_replaceable = advice.allocator->facts.is_in_libc && !is_linked_in,
                                  .threads = script.threads + 1,
                                  .least = advice.least},
                                 findings, pools);
  Search search(runner, script.points[script.moment], advice);
  const uint64_t compiled = now();
  // Where time is short, one replay by itself shows how long all would take.
  std::vector<Plan> opening{{advice.allocator}};
  if (!patience) std::ranges::copy(plans.first, std::back_inserter(opening));
  search.try_out(opening);
  const whatif::WorkerResult& run = search.baseline().run;
  if (patience && run.status == Status::time_limit) throw TooSlow();
  if (run.status != Status::ok) throw Unsupported(fmt::format("{} {}", advice.allocator->facts.name, run.problem));

  const uint64_t replay_time = now() - compiled;
  const auto would_outlast = [&](size_t replays) {
    return patience && now() - start + replay_time * (replays / runner.jobs() + 1) > *patience;
  };
  if (would_outlast(plans.first.size())) throw TooSlow();
  const auto try_and_prune = [&](const std::vector<Plan>& some) {
    search.try_out(some);
    for (const Plan& plan : some) {
      if (!would_outlast(plan.size() + 1)) search.prune(plan);
    }
  };
  try_and_prune(plans.first);
  if (search.do_settings_matter() && !would_outlast(plans.later.size())) try_and_prune(plans.later);
  search.add_remedies();
  advice.other_glibc = whatif::caveat_on_glibc(analysis.trace().process(advice.moment.process), runner.libc_version());
  if (!advice.other_glibc.empty()) advice.notes.push_back(advice.other_glibc);
  std::ranges::copy(whatif::caveats_on_replay(analysis.trace(), advice.moment.process, script),
                    std::back_inserter(advice.notes));
  if (is_linked_in && !advice.allocator->facts.is_in_libc) {
    advice.notes.push_back(fmt::format(
        "{} is linked into the program, and the replay used {}. A build with a prefix for its functions has that "
        "prefix, in capitals, before its variables too.",
        advice.allocator->facts.name, printable(run.library)));
  }
}

}  // namespace mprofiler::analyzer::advice
