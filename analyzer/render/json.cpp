#include "analyzer/render/json.h"

#include <nlohmann/json.hpp>

#include "analyzer/render/advice.h"

namespace mprofiler::analyzer {
namespace {

// Building objects member by member compiles many times faster than nested initializer lists do.
class Object {
 public:
  explicit Object(Json start = Json::object()) : json_(std::move(start)) {}

  [[gnu::noinline]] Object& set(const char* key, Json value) {
    json_[key] = std::move(value);
    return *this;
  }
  template <class T>
  Object& set_optional(const char* key, const std::optional<T>& value) {
    return set(key, value ? Json(*value) : Json());
  }
  Json take() { return std::move(json_); }

 private:
  Json json_;
};

template <class Items, class Convert>
Json array_of(const Items& items, size_t most, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) {
    if (array.size() < most) array.push_back(convert(item));
  }
  return array;
}

Object site_object(SiteId site, const Analysis& analysis) { return Object(json_of(analysis.sites().location(site))); }

Json sites_json(const std::vector<SiteWeight>& sites, Metric metric, const Analysis& analysis, size_t top) {
  return array_of(sites, top, [&](const SiteWeight& site) {
    return site_object(site.site, analysis)
        .set("value", site.weight)
        .set("stacks", site.stack_count)
        .set("stack", json_of(site.stack, analysis.stacks(), Profile{metric}.leaf()))
        .take();
  });
}

Json region_json(const RegionUsage& usage) {
  const Occupancy& occupancy = usage.occupancy;
  return Object()
      .set("kind", name_of(usage.region.kind))
      .set("arena", usage.region.arena)
      .set("start", usage.region.range.start)
      .set("end", usage.region.range.end)
      .set("blocks", occupancy.blocks)
      .set("used", occupancy.used)
      .set("free", occupancy.free)
      .set("gaps", occupancy.gaps)
      .set("largest_gap", occupancy.largest_gap)
      .set("resident", usage.ledger.rss_anon)
      .set("live", usage.ledger.live)
      .set("pinned", usage.ledger.pinned)
      .set("retained", usage.ledger.retained)
      .set("ratios", json_of(Ratios::of(occupancy.used, occupancy.free, occupancy.largest_gap)))
      .take();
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
    return Object().set("from", gaps.from).set("count", gaps.count).set("bytes", gaps.bytes).take();
  };
  return Object()
      .set("blocks", snapshot.live_blocks)
      .set("live_bytes", snapshot.live_bytes)
      .set("used", total.used)
      .set("free", total.free)
      .set("gaps", total.gaps)
      .set("largest_gap", total.largest_gap)
      .set("gap_sizes", array_of(snapshot.gaps, SIZE_MAX, gap_class))
      .set("region_count", regions.size())
      .set("regions", array_of(regions, top, region_json))
      .take();
}

Json counters_json(const std::vector<CounterTotal>& counters) {
  Json json = Json::object();
  for (const CounterTotal& counter : counters)
    json[counter.name] = counter.value ? Json(to_count(*counter.value)) : Json();
  return json;
}

}  // namespace

Json json_of(const Location& location) {
  return Object()
      .set("function", location.function)
      .set("file", location.file)
      .set("line", location.line)
      .set("module", location.module)
      .take();
}

Json json_of(StackId stack, const Stacks& stacks, Stacks::Leaf leaf) {
  return array_of(stacks.expand(stack, leaf), SIZE_MAX, [&](LocationId id) { return json_of(stacks.location(id)); });
}

Json json_of(const Quality& quality) {
  std::vector<std::string> warnings = quality.labels;
  warnings.insert(warnings.end(), quality.notices.begin(), quality.notices.end());
  return Object()
      .set("complete", quality.complete)
      .set("lost_events", quality.lost_events)
      .set("cut_short", quality.cut_short)
      .set("sampled", quality.sampled)
      .set("attached_late", quality.attached_late)
      .set("traces_allocations", quality.traces_allocations)
      .set("warnings", warnings)
      .take();
}

Json json_of(const Moment& moment, const Trace& trace) {
  return Object()
      .set("pid", trace.process(moment.process).pid)
      .set("position", moment.position)
      .set("time", moment.time)
      .take();
}

Json json_of(const Ledger& ledger) {
  const Ledger::Items& items = ledger.other_items;
  return Object()
      .set("rss_anon", ledger.rss_anon)
      .set("live", ledger.live)
      .set("overhead", ledger.overhead)
      .set("pinned", ledger.pinned)
      .set("retained", ledger.retained)
      .set("other", ledger.other)
      .set("untouched", ledger.untouched)
      .set("waste", ledger.waste())
      .set("measured", ledger.measured)
      .set("other_items", Object()
                              .set("stacks", items.stacks)
                              .set("data", items.data)
                              .set("mappings", items.mappings)
                              .set("allocator", items.allocator)
                              .set("profiler", items.profiler)
                              .set("unexplained", items.unexplained)
                              .take())
      .take();
}

Json json_of(const Ratios& ratios) {
  return Object()
      .set("free_ratio", ratios.free_ratio)
      .set("fragmentation_ratio", ratios.fragmentation_ratio)
      .set("impact_score", ratios.impact_score)
      .take();
}

Json json_of(const Finding& finding, const Analysis& analysis) {
  Object object = site_object(finding.site, analysis);
  object.set("bytes", finding.bytes)
      .set("cause", name_of(finding.cause))
      .set("remedy", remedy_for(finding, analysis.sites().location(finding.site)))
      .set("overlaps", array_of(finding.overlaps, SIZE_MAX, [](Cause cause) { return name_of(cause); }))
      .set("live_blocks", finding.live_blocks)
      .set("live_bytes", finding.live_bytes)
      .set("mean_age", finding.mean_age)
      .set("arenas", finding.arenas)
      .set("survivors", finding.survivors)
      .set("neighbour", Json());
  if (const auto& neighbour = finding.neighbour) {
    object.set("neighbour",
               site_object(neighbour->site, analysis).set("mean_lifetime", neighbour->mean_lifetime).take());
  }
  if (finding.cause == Cause::blocks_trim) object.set("already_freed", finding.already_freed);
  if (finding.cause == Cause::left_holes) object.set("by_realloc", finding.by_realloc);
  if (finding.cause == Cause::raised_threshold) {
    object.set("threshold", finding.threshold).set("release_stack", json_of(finding.released_by, analysis.stacks()));
  }
  return object.set("stack", json_of(finding.stack, analysis.stacks())).take();
}

Json json_of(const Snapshot& snapshot, const Analysis& analysis, size_t top) {
  const Trace& trace = analysis.trace();
  Object object(json_of(trace.quality()));
  object.set("moment", Object(json_of(snapshot.moment, trace)).set("name", snapshot.moment_name).take())
      .set("allocator", trace.process(snapshot.moment.process).allocator)
      .set("ledger", json_of(snapshot.usage.ledger))
      .set("blame", array_of(snapshot.blame.findings, top, [&](const Finding& one) { return json_of(one, analysis); }))
      .set("unblamed", snapshot.blame.unblamed)
      .set_optional("after_trim", snapshot.after_trim)
      .set("ratios", json_of(snapshot.usage.ratios))
      .set("layout", layout_json(snapshot, top))
      .set("notes", notes_on(snapshot));
  if (snapshot.since) {
    object.set("since", json_of(*snapshot.since, trace))
        .set("growth", array_of(snapshot.growth, top, [&](const SiteGrowth& site) {
               return site_object(site.site, analysis)
                   .set("live", site.live)
                   .set("live_growth", site.live_growth)
                   .set("waste", site.waste)
                   .set("waste_growth", site.waste_growth)
                   .take();
             }));
  }
  return object.take();
}

Json json_of(const History& history, const Analysis& analysis) {
  const auto point_json = [&](const HistoryPoint& point) {
    Object object;
    object.set("position", point.position)
        .set("time", point.time)
        .set("live_bytes", point.live_bytes)
        .set("live_blocks", point.live_blocks)
        .set("rss_anon", point.ledger.rss_anon);
    if (history.has_layout) object.set("ledger", json_of(point.ledger)).set("ratios", json_of(point.ratios));
    return object.take();
  };
  const auto brk_json = [&](const BrkEvent& event) {
    return site_object(analysis.sites().of(event.stack), analysis)
        .set("position", event.position)
        .set("time", event.time)
        .set("old_break", event.old_break)
        .set("new_break", event.new_break)
        .set("request", event.request)
        .set("free_bytes", event.free_bytes)
        .set("despite_free_space", event.grew_despite_free_space())
        .set("stack", json_of(event.stack, analysis.stacks()))
        .take();
  };
  const auto growth_json = [&](const NeedlessGrowth& growth) {
    return site_object(analysis.sites().of(growth.stack), analysis)
        .set("count", growth.count)
        .set("bytes", growth.bytes)
        .set("largest_request", growth.largest_request)
        .set("stack", json_of(growth.stack, analysis.stacks()))
        .take();
  };
  constexpr size_t kStacksListed = 50;
  return Object(json_of(analysis.trace().quality()))
      .set("pid", analysis.trace().process(history.process).pid)
      .set("has_layout", history.has_layout)
      .set("points", array_of(history.points, SIZE_MAX, point_json))
      .set("peaks", history.peaks)
      .set("brk_event_count", history.brk_event_count)
      .set("brk_events", array_of(history.brk_events, SIZE_MAX, brk_json))
      .set("growth_despite_free_space", array_of(history.needless_growth, kStacksListed, growth_json))
      .take();
}

Json json_of(const Summary& summary, const Analysis& analysis) {
  constexpr size_t kFindings = 10;
  const Trace& trace = analysis.trace();
  const Totals& totals = summary.totals;
  Json extras = Json::object();
  for (const logformat::KeyValue& extra : trace.start().extras) extras[extra.key] = extra.value;
  const auto process_json = [](const logformat::Process& process) {
    return Object().set("pid", process.pid).set("command", process.command).set("allocator", process.allocator).take();
  };
  const auto mark_json = [&](const logformat::Mark& mark) {
    return Object().set("name", mark.name).set("pid", trace.process(mark.process).pid).set("time", mark.time).take();
  };
  const auto& end = trace.end();

  Object object(json_of(trace.quality()));
  object.set("trace", trace.location().folder)
      .set("command", trace.start().command)
      .set("duration", trace.duration())
      .set("exit_status", end && end->exit_status >= 0 ? Json(end->exit_status) : Json())
      .set("events", trace.event_count())
      .set("allocations", totals.allocations)
      .set("allocated_bytes", totals.allocated_bytes)
      .set("releases", totals.releases)
      .set("unknown_releases", totals.mismatches.unknown_releases)
      .set("temporary_allocations", summary.temporary_allocations)
      .set("peak_live_bytes", totals.peak_live_bytes)
      .set("suppressed_bytes", summary.suppressed_bytes)
      .set("unfreed_bytes", totals.unfreed_bytes)
      .set("peak_rss_anon", summary.peak_rss_anon)
      .set("counters", counters_json(summary.counters))
      .set("diagnosis", diagnosis_of(summary, analysis));
  if (summary.snapshot) {
    Json snapshot = json_of(*summary.snapshot, analysis, kFindings);
    object.set("worst_waste", summary.worst_waste);
    for (const char* key : {"moment", "ledger", "blame", "after_trim", "ratios", "notes"}) {
      object.set(key, std::move(snapshot[key]));
    }
  } else {
    object.set("layout_unknown", summary.why_no_snapshot);
  }
  return object
      .set("sites", Object()
                        .set("peak", sites_json(summary.by_peak, Metric::peak, analysis, SIZE_MAX))
                        .set("unfreed", sites_json(summary.by_unfreed, Metric::unfreed, analysis, SIZE_MAX))
                        .set("calls", sites_json(summary.by_calls, Metric::calls, analysis, SIZE_MAX))
                        .take())
      .set("threads", trace.tid_count())
      .set("processes", array_of(trace.processes(), SIZE_MAX, process_json))
      .set("marks", array_of(trace.marks(), SIZE_MAX, mark_json))
      .set("extras", std::move(extras))
      .take();
}

Json json_of(const Profile& profile, const Analysis& analysis, size_t top) {
  const std::vector<SiteWeight> sites = rank_sites(profile, analysis);
  return Object(json_of(analysis.trace().quality()))
      .set("metric", name_of(profile.metric))
      .set("unit", unit_of(profile.metric))
      .set("estimated", profile.estimated)
      .set("total", profile.unknown.empty() ? Json(profile.total) : Json())
      .set("suppressed_bytes", profile.suppressed)
      .set("site_count", sites.size())
      .set("sites", sites_json(sites, profile.metric, analysis, top))
      .take();
}

std::string json_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

std::string json_text(const Snapshot& snapshot, const Analysis& analysis, size_t top) {
  return json_text(json_of(snapshot, analysis, top));
}
std::string json_text(const History& history, const Analysis& analysis) {
  return json_text(json_of(history, analysis));
}
std::string json_text(const Summary& summary, const Analysis& analysis) {
  return json_text(json_of(summary, analysis));
}
std::string json_text(const Profile& profile, const Analysis& analysis, size_t top) {
  return json_text(json_of(profile, analysis, top));
}

std::string json_string(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_members(const Quality& quality) {
  const std::string text = json_of(quality).dump(-1, ' ', false, Json::error_handler_t::replace);
  return text.substr(1, text.size() - 2);
}

}  // namespace mprofiler::analyzer
