#include "analyzer/commands/whatif/comparison_output.h"
#include "analyzer/render/json.h"
#include "analyzer/whatif/saved_result.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::whatif {
namespace {

Json outcome_json(const Outcome& outcome) {
  const bool is_ok = outcome.run.status == Status::ok;
  const auto figure = [&](uint64_t value) { return is_ok ? Json(value) : Json(); };
  Json json;
  json["name"] = outcome.candidate.name;
  json["status"] = name_of(outcome.run.status);
  json["problem"] = is_ok ? Json() : Json(outcome.run.problem);
  json["baseline"] = outcome.is_baseline;
  json["rss_anon"] = figure(outcome.rss_anon);
  json["peak_rss_anon"] = figure(outcome.peak_rss_anon);
  json["lazily_freed"] = figure(outcome.run.lazily_freed);
  json["allocator_ns"] = figure(outcome.run.allocator_time);
  json["page_faults"] = figure(outcome.run.page_faults);
  json["depends_on_timers"] = outcome.depends_on_timers;
  json["setting"] = outcome.setting;
  json["environment"] = Json::object();
  for (const auto& [name, value] : outcome.environment) json["environment"][name] = printable(value);
  json["curve"] = outcome.curve;
  return json;
}

}  // namespace

std::string comparison_json(const Comparison& comparison, const Trace& trace) {
  Json json = json_of(trace.quality());
  json["recording"] = recording_id(trace);
  json["moment"] = json_of(comparison.moment, trace);
  json["moment"]["name"] = comparison.moment_name;
  json["pace"] = comparison.keeps_pace ? "recorded" : "fast";
  json["pace_label"] = pace_label(comparison);
  json["verdict"] = verdict_of(comparison);
  json["calls"] = comparison.calls;
  json["threads"] = comparison.threads;

  Json& recorded = json["recorded"];
  recorded["allocator"] = trace.process(comparison.moment.process).allocator;
  recorded["rss_anon"] = comparison.recorded.rss_anon;
  recorded["outside_heap"] = comparison.recorded.outside_heap;
  recorded["measured"] = comparison.recorded.measured;
  for (const RecordedPoint& point : comparison.points) recorded["curve"].push_back(point.rss_anon);
  for (const RecordedPoint& point : comparison.points) json["curve_times"].push_back(point.time);
  for (const RecordedPoint& point : comparison.points) json["curve_positions"].push_back(point.position);

  Json& error = json["error"];
  if (const auto& fidelity = comparison.fidelity) {
    error["at_moment"] = fidelity->error;
    error["mean"] = fidelity->mean_error;
    error["samples"] = fidelity->samples;
    error["text"] = fidelity_of(comparison);
  }
  for (const Outcome& outcome : comparison.outcomes) json["candidates"].push_back(outcome_json(outcome));
  json["notes"] = comparison.notes;
  return json_text(json);
}

}  // namespace mprofiler::analyzer::whatif
