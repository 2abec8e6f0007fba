#include "analyzer/commands/diff/difference.h"

#include <fmt/core.h>

#include "analyzer/references/growth.h"
#include "analyzer/render/figure_output.h"
#include "analyzer/render/leaks_output.h"

namespace mprofiler::analyzer {
namespace {

// The sides may be from machines with different pages.
Analysis& turn_to(const Side& side) {
  side.analysis->trace().use_its_page_size();
  return *side.analysis;
}

std::optional<MomentSpec> last_shared_mark(const Trace& one, const Trace& other) {
  const auto names_in = [](const Trace& trace) {
    std::vector<std::string> names;
    for (const logformat::Mark& mark : trace.marks()) {
      if (mark.event_index < trace.event_count()) names.push_back(mark.name);
    }
    return names;
  };
  const std::vector<std::string> names = names_in(one), others = names_in(other);
  const std::set<std::string> known(others.begin(), others.end());
  const auto found = std::find_if(names.rbegin(), names.rend(), [&](const auto& name) { return known.contains(name); });
  return found == names.rend() ? std::nullopt : std::optional(MomentSpec{MomentSpec::Kind::mark, 0, *found});
}

// Of the side's largest process; absent if its layout is unknown.
std::optional<uint64_t> worst_waste_of(const Side& side) {
  const Trace& trace = turn_to(side).trace();
  if (trace.processes().empty() || !trace.has_blocks()) return std::nullopt;
  const ProcessId largest = side.analysis->largest_process(side.view.pid);
  if (trace.why_no_layout(largest)) return std::nullopt;
  return side.analysis->overview().processes[index_of(largest)].worst_waste;
}

bool runs_at(const Side& side, const MomentSpec& moment) try {
  if (side.view.pid) turn_to(side).resolve(moment, side.view.pid);
  return true;
} catch (const Error&) {
  return false;
}

MomentSpec moment_for_both(const Side& before, const Side& after, std::optional<Figure> figure) {
  const auto mark = last_shared_mark(after.analysis->trace(), before.analysis->trace());
  if (mark && runs_at(before, *mark) && runs_at(after, *mark)) return *mark;
  const auto one = worst_waste_of(before), other = worst_waste_of(after);
  const bool is_about_waste =
      figure && is_of_moment(*figure) ? metric_of(*figure) == Metric::waste : std::max(one, other) >= kMiB;
  return {one && other && is_about_waste ? MomentSpec::Kind::worst : MomentSpec::Kind::peak};
}

// Unlike --to, --at must lie within the recording.
MomentSpec end_of_span(const Side& side, const MomentSpec& to) {
  const Trace& trace = side.analysis->trace();
  const bool is_past_end = (to.kind == MomentSpec::Kind::time && to.number > trace.duration()) ||
                           (to.kind == MomentSpec::Kind::event && to.number >= trace.event_count());
  return is_past_end ? MomentSpec{MomentSpec::Kind::exit} : to;
}

bool has_span(const Side& side) { return side.view.from || side.view.to; }

void choose_moments(Side& before, Side& after, std::optional<Figure> figure) {
  for (Side* side : {&before, &after}) {
    View& view = side->view;
    if (view.at) continue;
    if (has_span(before) || has_span(after)) {
      view.at = end_of_span(*side, view.to.value_or(MomentSpec{MomentSpec::Kind::exit}));
    } else {
      view.at = moment_for_both(before, after, figure);
      view.is_at_a_default = view.at->kind != MomentSpec::Kind::mark;
    }
  }
}

void compare_builds(Side& side, const Side& other, Figure figure) {
  std::set<std::string> builds;
  for (const logformat::Module& module : other.analysis->stacks().modules()) builds.insert(module.build_id);
  for (const logformat::Module& module : side.analysis->stacks().modules()) {
    const bool is_same =
        side.analysis == other.analysis || (!module.build_id.empty() && builds.contains(module.build_id));
    if (!is_same) side.rebuilt.insert(module.path);
  }
  for (LineValue& line : side.measurement.at(figure).lines) {
    line.address_lasts = !line.location.module.empty() && !side.rebuilt.contains(line.location.module);
  }
}

// Whether most of the change lies outside the anonymous memory of the process that is looked at.
bool changed_elsewhere(const Side& before, const Side& after) {
  constexpr double kMoreThanLibraries = 4 * kMiB;
  const auto change = [&](Figure figure) {
    const auto earlier = before.measurement.at(figure).value, later = after.measurement.at(figure).value;
    return earlier && later ? *later - *earlier : 0;
  };
  const double total = change(Figure::total), own = change(Figure::rss_anon);
  return total != 0 && std::abs(total - own) > std::max(std::abs(own), kMoreThanLibraries);
}

Figure choose_figure(const Side& before, const Side& after) {
  const auto is_known = [&](Figure figure) {
    return before.measurement.at(figure).value && after.measurement.at(figure).value;
  };
  const auto is_worst = [](const Side& side) { return side.view.at && side.view.at->kind == MomentSpec::Kind::worst; };
  if (!is_known(Figure::bytes) && is_known(Figure::cpu)) return Figure::cpu;
  if (has_span(before) || has_span(after) || after.view.source != Scope::Source::heap) return Figure::bytes;
  if (!is_known(Figure::rss_anon)) return Figure::live_bytes;
  if (changed_elsewhere(before, after)) return Figure::resident;
  // Two worst moments can lie in different phases, where only their waste is comparable.
  const bool is_inspected = before.analysis->trace().quality().inspected || after.analysis->trace().quality().inspected;
  return is_worst(before) && is_worst(after) && !is_inspected ? Figure::waste : Figure::rss_anon;
}

std::vector<Holder> holders_of(const Side& side) {
  Analysis& analysis = turn_to(side);
  const View& view = side.view;
  const bool is_exact = view.at && !view.is_at_a_default;
  const Moment moment = is_exact ? analysis.resolve(*view.at, view.pid) : usual_moment_for_leaks(analysis, view.pid);
  return report_leaks(analysis, {.moment = moment, .is_exact = is_exact, .wants_steps = false, .wants_growth = false})
      .holders;
}

std::vector<HolderChange> compare_holders(const Side& before, const Side& after) {
  if (!before.measurement.at(Figure::leaked).value || !after.measurement.at(Figure::leaked).value) return {};
  const std::vector<Holder> earlier = holders_of(before), later = holders_of(after);
  const HolderSizes earlier_sizes(earlier), later_sizes(later);
  std::vector<HolderChange> changes;
  std::set<std::string> listed;
  for (const std::vector<Holder>* holders : {&later, &earlier}) {
    for (const Holder& holder : *holders) {
      if (!listed.insert(HolderSizes::key_of(holder)).second) continue;
      const uint64_t bytes = later_sizes.size_of(holder).bytes;
      changes.push_back({.name = describe(holder),
                         .before = earlier_sizes.size_of(holder).bytes,
                         .after = bytes,
                         .grows = is_notable_growth(later_sizes.growth_since(earlier_sizes, holder), bytes)});
    }
  }
  // Among those that hardly changed, the large ones are worth seeing.
  std::ranges::stable_sort(changes, std::greater(), [](const HolderChange& change) {
    const uint64_t larger = std::max(change.before, change.after);
    return larger - std::min(change.before, change.after) + larger / 100;
  });
  return changes;
}

}  // namespace

Difference take_difference(Side before, Side after, std::optional<Figure> figure) {
  choose_moments(before, after, figure);
  const std::vector<Figure> figures = all_figures();
  for (Side* side : {&before, &after}) {
    side->measurement = measure(turn_to(*side), side->view, {figures.begin(), figures.end()});
  }
  const Figure ranked = figure ? *figure : choose_figure(before, after);
  for (const Side* side : {&before, &after}) {
    if (const MeasuredFigure& reading = side->measurement.at(ranked); !reading.value) {
      throw Unsupported(fmt::format("cannot compare {}: in {}, {}", name_of(ranked),
                                    side->analysis->trace().location().folder,
                                    doubt_text(reading, side->analysis->trace())));
    }
  }
  compare_builds(before, after, ranked);
  compare_builds(after, before, ranked);
  const std::vector<LineValue>& earlier = before.measurement.at(ranked).lines;
  std::vector<SiteChange> sites = compare_sites(SiteValues::of(earlier), after.measurement.at(ranked).lines, earlier);
  std::vector<HolderChange> holders = compare_holders(before, after);
  return {std::move(before), std::move(after), ranked, std::move(sites), std::move(holders)};
}

}  // namespace mprofiler::analyzer
