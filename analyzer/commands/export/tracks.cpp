#include "analyzer/commands/export/tracks.h"

#include <fmt/core.h>

#include "analyzer/analysis/history.h"

namespace mprofiler::analyzer {
namespace {

using VisitPoint = FunctionRef<void(const TrackPoint&)>;

bool in_span(const Scope& scope, uint64_t time) { return time >= scope.from.time && time <= scope.to.time; }

void visit_history(const History& history, uint32_t pid, VisitPoint visit) {
  for (const HistoryPoint& point : history.points) {
    const auto give = [&](std::string_view source, std::string_view name, std::string_view unit, auto value) {
      visit({pid, source, name, unit, false, point.time, static_cast<double>(value)});
    };
    give("heap", "live_bytes", "bytes", point.live_bytes);
    give("heap", "most_live_bytes", "bytes", point.most_live_bytes);
    give("heap", "live_blocks", "", point.live_blocks);
    if (!history.has_layout) continue;
    const Ledger& ledger = point.ledger;
    give("ledger", "rss_anon", "bytes", ledger.rss_anon);
    give("ledger", "live", "bytes", ledger.live);
    give("ledger", "overhead", "bytes", ledger.overhead);
    give("ledger", "pinned", "bytes", ledger.pinned);
    give("ledger", "retained", "bytes", ledger.retained);
    give("ledger", "other", "bytes", ledger.other);
    give("ledger", "untouched", "bytes", ledger.untouched);
    give("ledger", "waste", "bytes", ledger.waste());
    give("ledger", "measured", "", ledger.measured);
    give("ratios", "free_ratio", "", point.ratios.free_ratio);
    give("ratios", "fragmentation_ratio", "", point.ratios.fragmentation_ratio);
    give("ratios", "impact_score", "", point.ratios.impact_score);
  }
}

void visit_heaps(const Export& job, VisitPoint visit) {
  const Trace& trace = job.analysis.trace();
  const Scope& scope = job.request.scope;
  HistoryOptions options{.from = scope.from.position, .to = scope.to.position};
  options.points = job.arguments.integer("timeline-points", 1, 10'000'000).value_or(1000);
  if (!trace.quality().traces_allocations) return;
  if (!scope.pid) {
    HistoryObserver observer(trace, options);
    job.analysis.replay({&observer});
    for (const History& history : observer.result()) visit_history(history, trace.process(history.process).pid, visit);
    return;
  }
  for (uint32_t id = 0; id < trace.processes().size(); ++id) {
    if (trace.processes()[id].pid != *scope.pid) continue;
    visit_history(build_history(job.analysis, ProcessId{id}, options), *scope.pid, visit);
  }
}

void visit_residency(const Trace& trace, const Scope& scope, VisitPoint visit) {
  for (const SampleInfo& sample : trace.samples()) {
    const uint32_t pid = trace.process(sample.process).pid;
    if (!in_span(scope, sample.time) || (scope.pid && pid != *scope.pid)) continue;
    visit({pid, "residency", "rss_anon", "bytes", false, sample.time, static_cast<double>(sample.rss_anon)});
    visit({pid, "residency", "rss_file", "bytes", false, sample.time, static_cast<double>(sample.rss_file)});
  }
}

void visit_series(const Trace& trace, const Scope& scope, VisitPoint visit) {
  trace.log().for_each<logformat::SeriesPoint>([&](const logformat::SeriesPoint& point) {
    if (point.series >= trace.series().size()) throw logformat::FormatError("a point names an unknown series");
    const logformat::Series& series = trace.series()[point.series];
    if (!in_span(scope, point.time) || !std::isfinite(point.value)) return;
    if (scope.pid && series.pid != 0 && series.pid != *scope.pid) return;
    visit({series.pid, series.source, series.name, series.unit, series.cumulative, point.time, point.value});
  });
}

}  // namespace

void for_each_track_point(const Export& job, FunctionRef<void(const TrackPoint&)> visit) {
  visit_heaps(job, visit);
  visit_residency(job.analysis.trace(), job.request.scope, visit);
  visit_series(job.analysis.trace(), job.request.scope, visit);
}

std::vector<logformat::Mark> marks_of(const Export& job) {
  std::vector<logformat::Mark> marks = job.analysis.trace().marks();
  std::erase_if(marks, [&](const logformat::Mark& mark) { return !in_span(job.request.scope, mark.time); });
  return marks;
}

std::string number_text(double value) {
  const bool whole = std::abs(value) < 9e18 && value == std::floor(value);
  return whole ? std::to_string(static_cast<int64_t>(value)) : fmt::format("{}", value);
}

}  // namespace mprofiler::analyzer
