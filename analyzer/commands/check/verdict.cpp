#include "analyzer/commands/check/verdict.h"

#include <fmt/core.h>

#include "analyzer/analysis/native_sites.h"
#include "analyzer/commands/text_file.h"
#include "analyzer/render/figure_output.h"

namespace mprofiler::analyzer::check {

using Status = Outcome::Status;

namespace {

// The sites of the whole trace, whatever the span. An allocation's stack is one that no other continues.
std::set<SiteId> possible_sites(const Analysis& analysis, Figure figure) {
  const Stacks& stacks = analysis.stacks();
  std::vector<bool> is_continued(stacks.count());
  std::set<SiteId> sites;
  for (uint32_t id = stacks.count() - 1; id > 0; --id) {
    const StackId stack{id};
    is_continued[index_of(stacks.caller_of(stack))] = true;
    if (analysis.sites().has_runtime_site(stack)) {
      if (!is_continued[id] || is_of_samples(figure))
        sites.insert({analysis.sites().of(stack), native_site_of(stack, metric_of(figure), analysis)});
    } else if (is_of_samples(figure)) {
      sites.insert(analysis.sites().at(stacks.locations_of(stacks.frame_of(stack)).front()));
    } else if (!is_continued[id] && (is_of_service(figure) || stack < stacks.stand_in(StandIn::stacks))) {
      sites.insert(analysis.sites().of(stack));
    }
  }
  return sites;
}

}  // namespace

size_t Verdict::count(Status status) const { return std::ranges::count(outcomes, status, &Outcome::status); }

void Verdict::note(const std::string& sentence) {
  if (std::ranges::count(notes, sentence) == 0) notes.push_back(sentence);
}

Outcome Checker::begin(Outcome::Kind kind, const Budget& budget, Verdict& verdict) const {
  const MeasuredFigure& reading = measurement_.at(budget.figure);
  if (reading.doubt != Doubt::none) {
    return {.kind = kind,
            .status = Status::unsupported,
            .budget = budget,
            .reason = doubt_text(reading, analysis_.trace())};
  }
  if (reading.is_of_core) verdict.note("Which pages were resident is estimated, since a core file does not say.");
  if (reading.between_samples) {
    verdict.note(
        "Some figures are partly estimated, because their moment lies between two samples of the resident pages. At a "
        "mark, all are measured.");
  }
  return {kind, Status::passed, budget, reading.value, {}, reading.moment};
}

void Checker::name_sites(Outcome& outcome, const std::vector<LineValue>& lines, bool against_baseline) const {
  const Figure figure = outcome.unit() == Unit::ratio ? Figure::waste : outcome.budget.figure;
  SiteValues before;
  if (against_baseline && baseline_->figures.contains(figure)) {
    const std::optional<SiteValues>& saved = baseline_->figures.at(figure).sites;
    outcome.sites_compared = saved.has_value();
    before = saved.value_or(SiteValues());
  }
  const double direction = outcome.status == Status::improved ? -1 : 1;
  // A hundredth of the largest change is noise beside it.
  double least = 0;
  for (SiteChange& site : compare_sites(before, lines)) {
    const double change = direction * site.growth();
    if (change <= least || outcome.sites.size() == top_sites_) continue;
    if (outcome.sites.empty()) least = change / 100;
    outcome.sites.push_back(std::move(site));
  }
}

void Checker::compare(Figure figure, Tolerance tolerance, Verdict& verdict) const {
  Outcome outcome = begin(Outcome::Kind::baseline, {figure}, verdict);
  const auto saved = baseline_->figures.find(figure);
  if (saved != baseline_->figures.end()) {
    const double before = saved->second.total, margin = tolerance.around(before);
    outcome.baseline = before;
    outcome.budget.limit = before + (outcome.unit() == Unit::ratio ? margin : std::floor(margin));
    if (outcome.value && (*outcome.value > outcome.budget.limit || *outcome.value < before - margin)) {
      outcome.status = *outcome.value > before ? Status::failed : Status::improved;
      name_sites(outcome, measurement_.at(figure).lines, true);
    }
  } else if (outcome.value) {
    outcome.status = Status::unsupported;
    outcome.reason = fmt::format("the baseline has no {0}; save it again with --compare {0}", name_of(figure));
  }
  verdict.outcomes.push_back(std::move(outcome));
}

// A trace knows only the functions on its stacks. So a misspelt name looks like a function that never allocates, and
// only a limit of 0 can have been meant for that.
std::string Checker::why_site_is_unknown(const Budget& budget, Verdict& verdict) const {
  const Stacks& stacks = analysis_.stacks();
  const auto& processes = analysis_.trace().processes();
  std::vector<std::string> names;
  bool is_stripped = false, has_lines = false;
  for (const SiteId site : possible_sites(analysis_, budget.figure)) {
    const Location& location = analysis_.sites().location(site);
    if (site_matches(budget.site, location)) return "";
    names.push_back(SiteName::of(location).function);
    if (std::ranges::count(processes, location.module, &logformat::Process::executable) == 0) continue;
    is_stripped |= !location.has_symbol;
    has_lines |= !location.file.empty();
  }
  for (uint32_t id = 0; id < stacks.location_count(); ++id) {
    if (site_matches(budget.site, stacks.location(LocationId{id}))) {
      return fmt::format(
          "'{}' appears in stacks but is not an allocation site: it allocates only through other functions, or is a "
          "wrapper or library "
          "code; `manalyze sites` lists the sites",
          budget.site);
    }
  }
  if (is_stripped || (!has_lines && budget.site.find_first_of("./") != std::string::npos)) {
    return fmt::format("no site matches '{}', and the program lacks symbols; build it with -g", budget.site);
  }
  const std::string close = suggestion(budget.site, names);
  if (budget.limit == 0) {
    verdict.note(fmt::format("No site matches '{}', so it is assumed not to allocate{}", budget.site,
                             close.empty() ? "." : close));
    return "";
  }
  return fmt::format("no site matches '{}'{}", budget.site, close.empty() ? "; `manalyze sites` lists them" : close);
}

void Checker::limit(const Budget& budget, Verdict& verdict) const {
  Outcome outcome = begin(Outcome::Kind::budget, budget, verdict);
  std::vector<LineValue> lines = measurement_.at(budget.figure).lines;
  if (outcome.value && !budget.site.empty()) {
    std::erase_if(lines, [&](const LineValue& line) { return !site_matches(budget.site, line.location); });
    if (const std::optional<Profile>& profile = measurement_.at(budget.figure).profile) {
      for (const auto& [site, weight] : match_native_sites(budget.site, *profile, analysis_)) {
        lines.push_back({analysis_.sites().location(site), static_cast<double>(weight)});
      }
    }
    double sum = 0;
    for (const LineValue& line : lines) sum += line.value;
    outcome.value = sum;
    if (lines.empty()) outcome.reason = why_site_is_unknown(budget, verdict);
    if (!outcome.reason.empty()) {
      outcome.status = Status::unsupported;
      outcome.value.reset();
    }
  }
  if (outcome.value > budget.limit) {
    outcome.status = Status::failed;
    name_sites(outcome, lines, false);
  }
  verdict.outcomes.push_back(std::move(outcome));
}

void note_differences(const Conditions& baseline, const Conditions& now, Verdict& verdict) {
  const auto differ = [&](const char* what, const std::string& then, const std::string& here) {
    if (then != here) verdict.note(fmt::format("The baseline has {} {}, but this run has {}.", what, then, here));
  };
  const auto text = [](const std::optional<MomentSpec>& spec) { return spec ? spec->text() : "unset"; };
  differ("--at", text(baseline.view.at), text(now.view.at));
  differ("--from", text(baseline.view.from), text(now.view.from));
  differ("--to", text(baseline.view.to), text(now.view.to));
  differ("the blocks of", name_of(baseline.view.source), name_of(now.view.source));
  if (!baseline.allocator.empty() && !now.allocator.empty()) differ("the allocator", baseline.allocator, now.allocator);
  if (baseline.suppressions != now.suppressions) verdict.note("The baseline was saved with other suppressions.");
  if (baseline.wrappers != now.wrappers) {
    verdict.note("The baseline was saved with other --alloc-fn patterns, so its sites may have other names.");
  }
}

}  // namespace mprofiler::analyzer::check
