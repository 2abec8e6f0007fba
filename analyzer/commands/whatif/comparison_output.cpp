#include <fmt/core.h>

#include "analyzer/commands/whatif/comparison_output.h"
#include "analyzer/render/json.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "analyzer/whatif/saved_result.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::whatif {
namespace {

std::string change_text(uint64_t size, const Outcome* baseline) {
  if (baseline == nullptr) return "";
  const auto change = static_cast<int64_t>(size - baseline->rss_anon);
  return static_cast<uint64_t>(std::abs(change)) < 64 * kKiB ? "same" : format_size_change(change);
}

std::string figures_table(const Comparison& comparison) {
  Table table{"lrrrrr"};
  table.add({"Candidate", "RSS", "Change", "Peak RSS", "In allocator", "Page faults"});
  for (const Outcome& outcome : comparison.outcomes) {
    if (outcome.run.status != Status::ok) continue;
    table.add({outcome.candidate.name + (outcome.depends_on_timers ? " *" : ""), format_size(outcome.rss_anon),
               outcome.is_baseline ? "baseline" : change_text(outcome.rss_anon, comparison.baseline()),
               format_size(outcome.peak_rss_anon), format_duration(outcome.run.allocator_time),
               format_count(outcome.run.page_faults)});
  }
  return table.text();
}

std::string section(const std::string& title, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n{}\n{}", title, body);
}

std::string paragraph(const std::string& text) { return text.empty() ? "" : '\n' + wrap_paragraph(text); }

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

// Empty if there is nothing to compare.
std::string verdict_of(const Comparison& comparison) {
  const Outcome* baseline = comparison.baseline();
  const auto has_run = [](const Outcome& outcome) { return outcome.run.status == Status::ok; };
  if (baseline == nullptr || std::ranges::count_if(comparison.outcomes, has_run) < 2) return "";
  const Outcome& best = comparison.outcomes.front();
  const uint64_t saving = minus_or_zero(baseline->rss_anon, best.rss_anon);
  const uint64_t least = std::max(kMiB, baseline->rss_anon / 50);
  std::string text = saving < least
                         ? fmt::format("No candidate saves as much as {} at this moment.", format_size(least))
                         : fmt::format("Best: {} saves {} ({}).", best.candidate.name, format_size(saving),
                                       format_share(saving, baseline->rss_anon));

  // A memory limit is hit at the peak, which a late trim does nothing for.
  const Outcome& lowest = *std::ranges::min_element(comparison.outcomes, {}, [&](const Outcome& outcome) {
    return has_run(outcome) ? outcome.peak_rss_anon : UINT64_MAX;
  });
  if (best.peak_rss_anon - lowest.peak_rss_anon < std::max(kMiB, best.peak_rss_anon / 10)) return text;
  return fmt::format("{} Lowest peak: {}, with {} against the baseline's {}.", text, lowest.candidate.name,
                     format_size(lowest.peak_rss_anon), format_size(baseline->peak_rss_anon));
}

// How far the replay is from the recording; may be empty.
std::string fidelity_of(const Comparison& comparison) {
  const Outcome* baseline = comparison.baseline();
  if (baseline == nullptr || !comparison.fidelity) return "";
  const Fidelity& fidelity = *comparison.fidelity;
  const RecordedPoint& recorded = comparison.recorded;
  std::string text = fmt::format(
      "Error of the replay: {} gives {} where the recording {} {} ({}, {:+.1f}%).", baseline->candidate.name,
      format_size(baseline->rss_anon), recorded.measured ? "measured" : "estimates, between two samples,",
      format_size(recorded.rss_anon), format_size_change(fidelity.error),
      100 * static_cast<double>(fidelity.error) / static_cast<double>(std::max<uint64_t>(recorded.rss_anon, 1)));
  if (fidelity.samples > 1) {
    text += fmt::format(" Over {} residency samples it is off by {} on average.", fidelity.samples,
                        format_size(fidelity.mean_error));
  }
  return text;
}

std::string pace_label(const Comparison& comparison) {
  if (comparison.keeps_pace) return "This allocator releases memory after a delay; the replay kept the recorded pace.";
  return fmt::format(
      "This allocator releases memory after a delay, so a fast replay can show too much or too little. --pace recorded "
      "avoids that, and takes {} for "
      "each candidate.",
      format_duration(comparison.duration));
}

}  // namespace

std::string comparison_text(const Comparison& comparison, const Trace& trace) {
  const logformat::Process& process = trace.process(comparison.moment.process);
  std::string text = wrap_paragraph(fmt::format(
      "Predicted RssAnon of {} at {} ({}), from {} on {} replayed {}", describe(process), comparison.moment_name,
      format_duration(comparison.moment.time), counted(comparison.calls, "call"), counted(comparison.threads, "thread"),
      comparison.keeps_pace ? "at the recorded pace" : "at full speed"));

  Table settings{"ll"};
  std::string failures, notes;
  bool has_figures = false, has_timers = false;
  for (const Outcome& outcome : comparison.outcomes) {
    const bool is_ok = outcome.run.status == Status::ok;
    has_figures |= is_ok;
    has_timers |= is_ok && outcome.depends_on_timers;
    if (is_ok && !outcome.setting.empty()) settings.add({outcome.candidate.name, outcome.setting});
    if (!is_ok) failures += wrap_paragraph(outcome.candidate.name + ' ' + outcome.run.problem, 2);
  }
  for (const std::string& note : comparison.notes) notes += wrap_paragraph(note, 2);

  if (has_figures) text += '\n' + figures_table(comparison);
  if (has_timers) text += wrap_paragraph("* " + pace_label(comparison), 2);
  return text + paragraph(verdict_of(comparison)) + paragraph(fidelity_of(comparison)) +
         section("Settings to use", settings.text()) + section("No result", failures) + section("Notes", notes);
}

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
