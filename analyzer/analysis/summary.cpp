#include "analyzer/analysis/summary.h"

#include "analyzer/analysis/usage.h"

namespace mprofiler::analyzer {
namespace {

// A program that frees its data before it exits has its worst moment then, when the waste no longer matters.
void find_other_moments(Summary& summary, const Snapshot& snapshot, const ProcessOverview& process,
                        Analysis& analysis) {
  if (snapshot.moment_name.starts_with("mark:")) return;
  if (process.worst_mark_waste >= kNotable) {
    summary.worst_mark = {.name = analysis.name_of(process.worst_mark), .waste = process.worst_mark_waste};
  }
  const bool is_late = process.exit.time - snapshot.moment.time <= (process.exit.time - process.start.time) / 10;
  summary.is_at_teardown =
      !analysis.trace().quality().ended_early && is_late && snapshot.live_bytes < process.largest_heap / 10;
}

bool live_data_grew(const Summary& summary, const Trace& trace) {
  const Totals& totals = summary.totals;
  const uint64_t untouched = summary.snapshot ? summary.snapshot->usage.ledger.untouched : 0;
  const uint64_t resident = minus_or_zero(totals.unfreed_bytes, untouched);
  const bool held_to_the_end = totals.unfreed_bytes >= totals.peak_live_bytes - totals.peak_live_bytes / 5;
  if (resident < kNotable || !held_to_the_end || resident < 2 * summary.worst_waste || summary.by_unfreed.empty())
    return false;
  // Blocks that came after the snapshot, and are far more than RSS ever was, have not been written.
  if (summary.snapshot && trace.processes().size() == 1 &&
      resident > 2 * std::max(summary.peak_rss_anon, summary.snapshot->usage.ledger.rss_anon)) {
    return false;
  }
  // After a late attach, blocks that merely replace unknown ones look like growth.
  const uint64_t gained_blocks = minus_or_zero(totals.allocations, totals.releases);
  return !trace.quality().attached_late || totals.mismatches.unknown_releases <= gained_blocks / 2;
}

Totals totals_of_pid(Analysis& analysis, uint32_t pid) {
  Totals sum;
  for (const ProcessOverview& process : analysis.overview().processes) {
    if (analysis.trace().process(process.start.process).pid == pid) sum.add(process.totals);
  }
  return sum;
}

}  // namespace

std::vector<CounterTotal> total_counters(const Trace& trace) {
  const std::vector<logformat::Series>& series = trace.series();
  std::vector<std::optional<double>> last(series.size());
  trace.log().for_each<logformat::SeriesPoint>([&](const logformat::SeriesPoint& point) {
    if (point.series >= last.size()) throw logformat::FormatError("a point names an unknown series");
    if (std::isfinite(point.value)) last[point.series] = point.value;
  });

  // A series for the whole recording wins; without one, those of single processes add up.
  std::vector<CounterTotal> totals;
  absl::flat_hash_map<std::string, std::pair<size_t, bool>> places;
  for (size_t index = 0; index < series.size(); ++index) {
    const logformat::Series& one = series[index];
    if (one.source != "perf") continue;
    const auto [entry, added] = places.try_emplace(one.name, totals.size(), false);
    if (added) totals.push_back({one.name, one.unit, std::nullopt, one.unavailable});
    auto& [place, is_whole] = entry->second;
    const std::optional<double> value = last[index];
    if (!value || !one.unavailable.empty() || is_whole) continue;
    is_whole = one.pid == 0;
    totals[place] = {one.name, one.unit, *value + (is_whole ? 0 : totals[place].value.value_or(0))};
  }
  return totals;
}

Summary summarize(Analysis& analysis, std::optional<uint32_t> pid, std::vector<Observer*> companions) {
  constexpr size_t kTopSites = 10;
  const Trace& trace = analysis.trace();
  Summary summary{.counters = total_counters(trace)};
  {
    UsageObserver usage(trace, {.pid = pid});
    companions.push_back(&usage);
    analysis.replay(companions);
    const auto top = [&](Metric metric) {
      std::vector<SiteWeight> sites = rank_sites(usage.profile(metric), analysis);
      sites.resize(std::min(sites.size(), kTopSites));
      return sites;
    };
    summary.totals = pid ? totals_of_pid(analysis, *pid) : analysis.overview().totals;
    summary.suppressed_bytes = usage.profile(Metric::unfreed).suppressed;
    summary.totals.unfreed_bytes = minus_or_zero(summary.totals.unfreed_bytes, summary.suppressed_bytes);
    if (!trace.quality().sampled && !trace.quality().inspected)
      summary.temporary_allocations = usage.profile(Metric::temporary).total;
    summary.by_peak = top(Metric::peak);
    summary.by_unfreed = top(Metric::unfreed);
    summary.by_calls = top(Metric::calls);
  }
  if (trace.processes().empty() && !pid) {
    summary.why_no_snapshot = "the trace holds no process";
    return summary;
  }

  const ProcessId largest = analysis.largest_process(pid);
  const ProcessOverview& process = analysis.overview().processes[index_of(largest)];
  summary.peak_rss_anon = process.peak_rss_anon;
  if (const auto reason = trace.why_no_layout(largest)) {
    summary.why_no_snapshot = *reason;
  } else {
    summary.worst_waste = process.worst_waste;
    summary.at_worst = process.worst_waste >= kNotable;
    summary.snapshot = take_snapshot(analysis, summary.at_worst ? process.worst : process.fullest);
    if (summary.at_worst && !trace.quality().inspected)
      find_other_moments(summary, *summary.snapshot, process, analysis);
  }
  if (trace.quality().inspected && !pid) summary.inspected = analysis.overview().readings;
  std::ranges::stable_sort(summary.inspected, std::greater(), &ReadMoment::rss_anon);
  summary.live_data_grew = live_data_grew(summary, trace);
  return summary;
}

}  // namespace mprofiler::analyzer
