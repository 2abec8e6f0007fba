#include "analyzer/render/json.h"

#include "analyzer/render/advice.h"
#include "analyzer/render/findings_output.h"
#include "analyzer/render/python_output.h"
#include "analyzer/render/reading_output.h"

namespace mprofiler::analyzer {
namespace {

Json with_members(Json object, Json more) {
  for (const auto& member : more.items()) object[member.key()] = std::move(member.value());
  return object;
}

template <class Items, class Convert>
Json array_of(const Items& items, size_t most, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) {
    if (array.size() < most) array.push_back(convert(item));
  }
  return array;
}

Json site_json(SiteId site, const Analysis& analysis, Json more) {
  return with_members(json_of(analysis.sites().location(site)), std::move(more));
}

Json sites_json(const std::vector<SiteWeight>& sites, Metric metric, const Analysis& analysis, size_t top) {
  return array_of(sites, top, [&](const SiteWeight& site) {
    return site_json(site.site, analysis,
                     {{"value", site.weight},
                      {"stacks", site.stack_count},
                      {"stack", json_of(site.stack, analysis.stacks(), Profile{metric}.leaf())}});
  });
}

Json region_json(const RegionUsage& usage) {
  const Occupancy& occupancy = usage.occupancy;
  return {{"kind", name_of(usage.region.kind)},
          {"arena", usage.region.arena},
          {"start", usage.region.range.start},
          {"end", usage.region.range.end},
          {"blocks", occupancy.blocks},
          {"used", occupancy.used},
          {"free", occupancy.free},
          {"gaps", occupancy.gaps},
          {"largest_gap", occupancy.largest_gap},
          {"resident", usage.ledger.rss_anon},
          {"live", usage.ledger.live},
          {"pinned", usage.ledger.pinned},
          {"retained", usage.ledger.retained},
          {"ratios", json_of(Ratios::of(occupancy.used, occupancy.free, occupancy.largest_gap))}};
}

Json layout_json(const Snapshot& snapshot, size_t top) {
  std::vector<RegionUsage> regions = snapshot.usage.regions;
  Occupancy total;
  for (const RegionUsage& usage : regions) {
    total.used += usage.occupancy.used;
    if (usage.region.kind == Region::Kind::mapped) continue;
    total.free += usage.occupancy.free;
    total.gaps += usage.occupancy.gaps;
    total.largest_gap = std::max(total.largest_gap, usage.occupancy.largest_gap);
  }
  std::ranges::stable_sort(regions, std::greater(), [](const RegionUsage& usage) { return usage.ledger.rss_anon; });
  const auto gap_class = [](const GapClass& gaps) {
    return Json{{"from", gaps.from}, {"count", gaps.count}, {"bytes", gaps.bytes}};
  };
  return {{"blocks", snapshot.live_blocks},
          {"live_bytes", snapshot.live_bytes},
          {"used", total.used},
          {"free", total.free},
          {"gaps", total.gaps},
          {"largest_gap", total.largest_gap},
          {"gap_sizes", array_of(snapshot.gaps, SIZE_MAX, gap_class)},
          {"region_count", regions.size()},
          {"regions", array_of(regions, top, region_json)}};
}

Json counters_json(const std::vector<CounterTotal>& counters) {
  Json json = Json::object();
  for (const CounterTotal& counter : counters)
    json[counter.name] = counter.value ? Json(to_count(*counter.value)) : Json();
  return json;
}

}  // namespace

Json json_of(const Location& location) {
  Json json = {
      {"function", location.function}, {"file", location.file}, {"line", location.line}, {"module", location.module}};
  if (location.size_class != 0) json["size"] = location.size_class;
  if (location.size_class != 0 && location.has_symbol) json["type"] = location.function;
  if (!location.python_type.empty()) json["type"] = location.python_type;
  return json;
}

Json json_of(StackId stack, const Stacks& stacks, Stacks::Leaf leaf) {
  return array_of(stacks.expand(stack, leaf), SIZE_MAX, [&](LocationId id) { return json_of(stacks.location(id)); });
}

Json json_of(const Quality& quality) {
  std::vector<std::string> warnings = quality.labels;
  warnings.insert(warnings.end(), quality.notices.begin(), quality.notices.end());
  return {{"complete", quality.complete},
          {"lost_events", quality.lost_events},
          {"cut_short", quality.cut_short},
          {"ended_early", quality.ended_early},
          {"sampled", quality.sampled},
          {"attached_late", quality.attached_late},
          {"traces_allocations", quality.traces_allocations},
          {"inspected", quality.inspected},
          {"warnings", warnings}};
}

Json json_of(const Moment& moment, const Trace& trace) {
  return {{"pid", trace.process(moment.process).pid}, {"position", moment.position}, {"time", moment.time}};
}

Json json_of(const Ledger& ledger) {
  const Ledger::Items& items = ledger.other_items;
  return {{"rss_anon", ledger.rss_anon},
          {"live", ledger.live},
          {"overhead", ledger.overhead},
          {"pinned", ledger.pinned},
          {"retained", ledger.retained},
          {"other", ledger.other},
          {"untouched", ledger.untouched},
          {"waste", ledger.waste()},
          {"measured", ledger.measured},
          {"other_items", Json{{"stacks", items.stacks},
                               {"data", items.data},
                               {"mappings", items.mappings},
                               {"allocator", items.allocator},
                               {"profiler", items.profiler},
                               {"unread", items.unread},
                               {"unexplained", items.unexplained}}}};
}

Json json_of(const Ratios& ratios) {
  return {{"free_ratio", ratios.free_ratio},
          {"fragmentation_ratio", ratios.fragmentation_ratio},
          {"impact_score", ratios.impact_score}};
}

Json json_of(const Snapshot& snapshot, const Analysis& analysis, size_t top) {
  const Trace& trace = analysis.trace();
  Json json = json_of(trace.quality());
  json.update({{"moment", with_members(json_of(snapshot.moment, trace), {{"name", snapshot.moment_name}})},
               {"allocator", trace.process(snapshot.moment.process).allocator},
               {"ledger", json_of(snapshot.usage.ledger)},
               {"pymalloc", pymalloc_json(snapshot)},
               {"blame", array_of(snapshot.blame.findings, top,
                                  [&](const Finding& one) { return json_of(one, &snapshot, analysis); })},
               {"stacks_estimated", snapshot.stacks_are_estimated},
               {"unblamed", snapshot.blame.unblamed},
               {"after_trim", snapshot.after_trim ? Json(*snapshot.after_trim) : Json()},
               {"after_purge", snapshot.after_purge ? Json(*snapshot.after_purge) : Json()},
               {"ratios", json_of(snapshot.usage.ratios)},
               {"layout", layout_json(snapshot, top)},
               {"notes", notes_on(snapshot)}});
  if (snapshot.is_read) json["reading"] = json_of(*snapshot.reading);
  if (snapshot.since) {
    json.update({{"since", json_of(*snapshot.since, trace)},
                 {"growth", array_of(snapshot.growth, top, [&](const SiteGrowth& site) {
                    return site_json(site.site, analysis,
                                     {{"live", site.live},
                                      {"live_growth", site.live_growth},
                                      {"waste", site.waste},
                                      {"waste_growth", site.waste_growth}});
                  })}});
  }
  return json;
}

Json json_of(const History& history, const Analysis& analysis) {
  const auto point_json = [&](const HistoryPoint& point) {
    Json json = {{"position", point.position},
                 {"time", point.time},
                 {"live_bytes", point.live_bytes},
                 {"live_blocks", point.live_blocks},
                 {"rss_anon", point.ledger.rss_anon}};
    if (history.has_layout) json.update({{"ledger", json_of(point.ledger)}, {"ratios", json_of(point.ratios)}});
    return json;
  };
  const auto brk_json = [&](const BrkEvent& event) {
    return site_json(analysis.sites().of(event.stack), analysis,
                     {{"position", event.position},
                      {"time", event.time},
                      {"old_break", event.old_break},
                      {"new_break", event.new_break},
                      {"request", event.request},
                      {"free_bytes", event.free_bytes},
                      {"despite_free_space", event.grew_despite_free_space()},
                      {"stack", json_of(event.stack, analysis.stacks())}});
  };
  const auto growth_json = [&](const NeedlessGrowth& growth) {
    return site_json(analysis.sites().of(growth.stack), analysis,
                     {{"count", growth.count},
                      {"bytes", growth.bytes},
                      {"largest_request", growth.largest_request},
                      {"stack", json_of(growth.stack, analysis.stacks())}});
  };
  constexpr size_t kStacksListed = 50;
  return with_members(json_of(analysis.trace().quality()),
                      {{"pid", analysis.trace().process(history.process).pid},
                       {"has_layout", history.has_layout},
                       {"points", array_of(history.points, SIZE_MAX, point_json)},
                       {"peaks", history.peaks},
                       {"brk_event_count", history.brk_event_count},
                       {"brk_events", array_of(history.brk_events, SIZE_MAX, brk_json)},
                       {"growth_despite_free_space", array_of(history.needless_growth, kStacksListed, growth_json)}});
}

Json json_of(const Summary& summary, const Analysis& analysis) {
  constexpr size_t kFindings = 10;
  const Trace& trace = analysis.trace();
  const Totals& totals = summary.totals;
  Json extras = Json::object();
  for (const logformat::KeyValue& extra : trace.start().extras) extras[extra.key] = extra.value;
  const auto process_json = [](const logformat::Process& process) {
    return Json{{"pid", process.pid}, {"command", process.command}, {"allocator", process.allocator}};
  };
  const auto mark_json = [&](const logformat::Mark& mark) {
    return Json{{"name", mark.name}, {"pid", trace.process(mark.process).pid}, {"time", mark.time}};
  };
  const auto& end = trace.end();

  Json json = json_of(trace.quality());
  json.update({{"trace", trace.location().folder},
               {"command", trace.start().command},
               {"duration", trace.duration()},
               {"exit_status", end && end->exit_status >= 0 ? Json(end->exit_status) : Json()},
               {"events", trace.event_count()},
               {"allocations", totals.allocations},
               {"allocated_bytes", totals.allocated_bytes},
               {"releases", totals.releases},
               {"unknown_releases", totals.mismatches.unknown_releases},
               {"temporary_allocations", summary.temporary_allocations ? Json(*summary.temporary_allocations) : Json()},
               {"peak_live_bytes", totals.peak_live_bytes},
               {"suppressed_bytes", summary.suppressed_bytes},
               {"unfreed_bytes", totals.unfreed_bytes},
               {"peak_rss_anon", summary.peak_rss_anon},
               {"counters", counters_json(summary.counters)},
               {"diagnosis", diagnosis_of(summary, analysis)}});
  if (summary.snapshot) {
    Json snapshot = json_of(*summary.snapshot, analysis, kFindings);
    json["worst_waste"] = summary.worst_waste;
    for (const char* key :
         {"moment", "ledger", "blame", "stacks_estimated", "after_trim", "after_purge", "ratios", "notes", "reading"}) {
      if (snapshot.contains(key)) json[key] = std::move(snapshot[key]);
    }
  } else {
    json["layout_unknown"] = summary.why_no_snapshot;
  }
  // The list should explain the memory, so it goes on while findings are worth a thousandth of it.
  const Explanation& explanation = summary.explanation;
  const size_t worthwhile = std::ranges::count_if(
      explanation.findings, [&](const Finding& finding) { return finding.bytes >= explanation.bytes() / 1000; });
  json.update(
      json_of(explanation, summary.snapshot ? &*summary.snapshot : nullptr, analysis, std::max(worthwhile, kFindings)));
  return with_members(std::move(json),
                      {{"sites", Json{{"peak", sites_json(summary.by_peak, Metric::peak, analysis, SIZE_MAX)},
                                      {"unfreed", sites_json(summary.by_unfreed, Metric::unfreed, analysis, SIZE_MAX)},
                                      {"calls", sites_json(summary.by_calls, Metric::calls, analysis, SIZE_MAX)}}},
                       {"threads", summary.threads},
                       {"processes", array_of(trace.processes(), SIZE_MAX, process_json)},
                       {"marks", array_of(trace.marks(), SIZE_MAX, mark_json)},
                       {"extras", std::move(extras)}});
}

Json json_of(const Profile& profile, const Analysis& analysis, size_t top) {
  const std::vector<SiteWeight> sites = rank_sites(profile, analysis);
  return with_members(json_of(analysis.trace().quality()),
                      {{"metric", name_of(profile.metric)},
                       {"unit", unit_of(profile.metric)},
                       {"estimated", profile.estimated},
                       {"total", profile.unknown.empty() ? Json(profile.total) : Json()},
                       {"suppressed_bytes", profile.suppressed},
                       {"site_count", sites.size()},
                       {"sites", sites_json(sites, profile.metric, analysis, top)}});
}

}  // namespace mprofiler::analyzer
