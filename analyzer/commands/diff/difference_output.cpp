#include "analyzer/commands/diff/difference.h"

#include <fmt/core.h>

#include "analyzer/render/figure_output.h"
#include "analyzer/render/flame_graph.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

constexpr Figure kMemoryLines[] = {Figure::total, Figure::shared};
constexpr Figure kLedgerLines[] = {Figure::rss_anon, Figure::live,  Figure::overhead, Figure::pinned,
                                   Figure::retained, Figure::other, Figure::waste,    Figure::untouched};
constexpr Figure kRatioLines[] = {Figure::free_ratio, Figure::fragmentation_ratio, Figure::impact_score};
constexpr Figure kTotalLines[] = {Figure::live_bytes, Figure::peak,  Figure::unfreed,   Figure::leaked,
                                  Figure::bytes,      Figure::calls, Figure::temporary, Figure::cpu,
                                  Figure::off_cpu,    Figure::faults};

std::string text_of_spec(const std::optional<MomentSpec>& spec) { return spec ? printable(spec->text()) : ""; }

// "traces/old at mark:steady, from 1s"
std::string describe_side(const Side& side) {
  const Trace& trace = side.analysis->trace();
  std::string text = printable(trace.location().folder);
  if (trace.quality().inspected) {
    return text + ", an inspection of " + describe(trace.process(side.analysis->largest_process(side.view.pid)));
  }
  if (side.view.pid) text += fmt::format(", pid {}", *side.view.pid);
  if (side.view.from) text += ", from " + text_of_spec(side.view.from);
  if (side.view.to) text += ", to " + text_of_spec(side.view.to);
  const std::string &moment = side.measurement.at(Figure::live_bytes).moment, asked = text_of_spec(side.view.at);
  if (!moment.empty()) text += ", at " + (moment == asked ? asked : fmt::format("{} ({})", asked, moment));
  return text;
}

std::vector<std::string> notes_on_sides(const Difference& difference) {
  std::vector<std::string> notes;
  for (const Side* side : {&difference.before, &difference.after}) {
    const std::string name = side == &difference.before ? "Before: " : "After: ";
    for (const std::string& label : side->analysis->trace().quality().labels) notes.push_back(name + label);
    const MeasuredFigure& ledger = side->measurement.at(Figure::rss_anon);
    if (!ledger.value) notes.push_back(name + "No ledger, since " + doubt_text(ledger, side->analysis->trace()) + '.');
    if (ledger.is_of_core) notes.push_back(name + "Which pages were resident is estimated from a core file.");
    if (ledger.between_samples) notes.push_back(name + "The ledger is an estimate between two residency samples.");
  }
  return notes;
}

std::vector<std::string> change_cells(Unit unit, std::optional<double> before, std::optional<double> after) {
  const auto cell = [&](std::optional<double> value) { return value ? format_value(unit, *value) : "unknown"; };
  if (!before || !after) return {cell(before), cell(after), "", ""};
  return {cell(before), cell(after), format_change(unit, *before, *after),
          unit == Unit::ratio ? "" : format_relative_change(*before, *after)};
}

std::string figures_text(const Difference& difference) {
  Table table{"lrrrr"};
  table.add({"", "before", "after", "change", ""});
  bool is_first_group = true;
  for (const auto group :
       std::initializer_list<std::span<const Figure>>{kMemoryLines, kLedgerLines, kRatioLines, kTotalLines}) {
    bool needs_gap = !is_first_group;
    for (const Figure figure : group) {
      const auto before = difference.before.measurement.at(figure).value;
      const auto after = difference.after.measurement.at(figure).value;
      if (!before && !after) continue;
      if (std::exchange(needs_gap, false)) table.add({});
      is_first_group = false;
      std::vector<std::string> row = change_cells(unit_of(figure), before, after);
      const bool is_part = (figure >= Figure::live && figure <= Figure::other) || figure == Figure::shared;
      row.insert(row.begin(), fmt::format("{}{}", is_part ? "  " : "", name_of(figure)));
      table.add(row);
    }
  }
  return table.text();
}

std::string changed_sites_text(const Difference& difference, size_t top) {
  const Unit unit = unit_of(difference.figure);
  const size_t changed =
      std::ranges::count_if(difference.sites, [](const SiteChange& site) { return site.growth() != 0; });
  if (changed == 0) return fmt::format("No site changed in {}.\n", name_of(difference.figure));
  Table table{"rrrrl"};
  table.add({"before", "after", "change", "", "site"});
  SiteChange rest;
  for (size_t index = 0; index < changed; ++index) {
    const SiteChange& site = difference.sites[index];
    if (index >= top) {
      rest.before += site.before;
      rest.after += site.after;
      continue;
    }
    std::vector<std::string> row = change_cells(unit, site.before, site.after);
    row.push_back(describe(site, true));
    table.add(row);
  }
  if (changed > top) {
    std::vector<std::string> row = change_cells(unit, rest.before, rest.after);
    row.push_back(fmt::format("in {} more; see --top", format_count(changed - top)));
    table.add(row);
  }
  return fmt::format("{} by site: {} changed, {} did not\n{}", name_of(difference.figure), format_count(changed),
                     format_count(difference.sites.size() - changed), table.text());
}

std::string changed_holders_text(const std::vector<HolderChange>& holders, size_t top) {
  constexpr uint64_t kLeastShare = 1000;
  uint64_t largest = 0;
  for (const HolderChange& holder : holders) largest = std::max({largest, holder.before, holder.after});
  Table table{"rrrrl"};
  table.add({"before", "after", "change", "", "holder"});
  for (const HolderChange& holder : holders) {
    if (table.rows.size() > top || std::max(holder.before, holder.after) < largest / kLeastShare) continue;
    std::vector<std::string> row = change_cells(Unit::bytes, holder.before, holder.after);
    row.push_back(holder.name + (holder.grows ? ": grows" : ""));
    table.add(row);
  }
  return holders.empty() ? "" : "\nReachable bytes by holder\n" + table.text();
}

Json side_json(const Side& side) {
  const Trace& trace = side.analysis->trace();
  Json json = json_of(trace.quality());
  json["trace"] = trace.location().folder;
  json["command"] = trace.start().command;
  json["at"] = text_or_null(side.measurement.at(Figure::live_bytes).moment);
  json["from"] = text_or_null(text_of_spec(side.view.from));
  json["to"] = text_or_null(text_of_spec(side.view.to));
  const MeasuredFigure& ledger = side.measurement.at(Figure::rss_anon);
  json["measured"] = ledger.value && !ledger.between_samples && !ledger.is_of_core;
  return json;
}

Json figures_json(const Difference& difference, std::span<const Figure> figures) {
  Json json = Json::object();
  for (const Figure figure : figures) {
    const auto before = difference.before.measurement.at(figure).value;
    const auto after = difference.after.measurement.at(figure).value;
    Json& entry = json[name_of(figure)];
    entry["before"] = value_json(unit_of(figure), before);
    entry["after"] = value_json(unit_of(figure), after);
    entry["change"] = before && after ? value_json(unit_of(figure), *after - *before) : Json();
  }
  return json;
}

}  // namespace

std::string difference_text(const Difference& difference, size_t top) {
  std::string text =
      fmt::format("before: {}\nafter:  {}\n", describe_side(difference.before), describe_side(difference.after));
  for (const std::string& note : notes_on_sides(difference)) text += wrap_paragraph(note);
  return text + '\n' + figures_text(difference) + '\n' + changed_sites_text(difference, top) +
         changed_holders_text(difference.holders, top);
}

std::string difference_json(const Difference& difference, size_t top) {
  const Unit unit = unit_of(difference.figure);
  Json json;
  json["before"] = side_json(difference.before);
  json["after"] = side_json(difference.after);
  json["memory"] = figures_json(difference, kMemoryLines);
  json["ledger"] = figures_json(difference, kLedgerLines);
  json["ratios"] = figures_json(difference, kRatioLines);
  json["totals"] = figures_json(difference, kTotalLines);
  json["metric"] = name_of(difference.figure);
  json["unit"] = name_of(unit);
  json["site_count"] = difference.sites.size();
  Json& sites = json["sites"] = Json::array();
  for (const SiteChange& site : difference.sites) {
    if (sites.size() < top) sites.push_back(site_change_json(site, unit, true));
  }
  Json& holders = json["holders"] = Json::array();
  for (const auto& [name, before, after, grows] : difference.holders) {
    if (holders.size() == top) break;
    holders.push_back({{"root", name},
                       {"before", before},
                       {"after", after},
                       {"change", static_cast<int64_t>(after - before)},
                       {"grows", grows}});
  }
  return json_text(json);
}

void write_difference_svg(const Difference& difference, Sink& out) {
  const Figure figure = difference.figure;
  const std::optional<Profile>& before = difference.before.measurement.at(figure).profile;
  const std::optional<Profile>& after = difference.after.measurement.at(figure).profile;
  if (!before || !after)
    throw Error(
        fmt::format("{} is known for each site but not for each stack, so it cannot be drawn; use --metric waste",
                    name_of(figure)));
  FlameGraph graph;
  const auto frames_of = [&](const Side& side) {
    return FlameFrames(side.analysis->stacks(), after->metric, side.rebuilt);
  };
  graph.add(*after, frames_of(difference.after));
  graph.add_baseline(*before, frames_of(difference.before));
  FlameGraph::Caption caption{
      fmt::format("Change in {}", name_of(figure)),
      {"Before: " + describe_side(difference.before), "After: " + describe_side(difference.after)},
      metric_of(figure)};
  std::ranges::copy(notes_on_sides(difference), std::back_inserter(caption.notes));
  graph.write_svg(out, caption);
}

}  // namespace mprofiler::analyzer
