#include "analyzer/analysis/summary.h"

#include "analyzer/analysis/leaks.h"
#include "analyzer/analysis/usage.h"

namespace mprofiler::analyzer {
namespace {

std::optional<Summary::WastefulMoment> far_worse_moment(const Snapshot& snapshot, Analysis& analysis) {
  const ProcessOverview& process = analysis.overview().processes[index_of(snapshot.moment.process)];
  const Ledger& ledger = snapshot.usage.ledger;
  const uint64_t far_more = std::max(2 * ledger.waste(), ledger.rss_anon / 4) + 4 * kNotable;
  if (process.worst_mark_waste >= far_more) return {{analysis.name_of(process.worst_mark), process.worst_mark_waste}};
  if (process.worst_waste >= far_more) return {{analysis.name_of(process.worst), process.worst_waste}};
  return std::nullopt;
}

bool live_data_grew(const Summary& summary, const Trace& trace) {
  const Totals& totals = summary.totals;
  const uint64_t untouched = summary.snapshot ? summary.snapshot->usage.ledger.untouched : 0;
  const uint64_t resident = minus_or_zero(totals.unfreed_bytes, untouched);
  const bool held_to_the_end = totals.unfreed_bytes >= totals.peak_live_bytes - totals.peak_live_bytes / 5;
  if (resident < kNotable || !held_to_the_end || resident < 2 * summary.worst_waste || summary.by_unfreed.empty())
    return false;
  // Memory that is neither live data nor waste can outweigh both.
  uint64_t elsewhere = 0;
  for (const Finding& finding : summary.explanation.findings) {
    if (finding.cause >= Cause::huge_pages) elsewhere = std::max(elsewhere, finding.bytes);
  }
  if (elsewhere > resident / 2 + kNotable) return false;
  // Blocks that came after the snapshot, and are far more than RSS ever was, have not been written.
  if (summary.snapshot && trace.processes().size() == 1 &&
      resident > 2 * std::max(summary.peak_rss_anon, summary.snapshot->usage.ledger.rss_anon)) {
    return false;
  }
  // After a late attach, blocks that merely replace unknown ones look like growth.
  const uint64_t gained_blocks = minus_or_zero(totals.allocations, totals.releases);
  return !trace.quality().attached_late || totals.mismatches.unknown_releases <= gained_blocks / 2;
}

void explain_moment(Summary& summary, Analysis& analysis, const Moment& moment, Whose whose) {
  const Moment since = analysis.halfway_to(moment);
  const bool has_growth = since.position < moment.position && !analysis.trace().quality().inspected;
  std::vector<SiteGrowth> earlier;
  analysis.visit(has_growth ? std::vector{since, moment} : std::vector{moment},
                 [&](size_t index, const HeapLayout& heap) {
                   if (has_growth && index == 0) {
                     earlier = holdings_of(analysis, heap, {});
                     return;
                   }
                   Snapshot& snapshot = summary.snapshot.emplace(take_snapshot(analysis, moment, heap));
                   if (has_growth) add_growth(snapshot, since, earlier, holdings_of(analysis, heap, {}));
                   summary.explanation = explain_memory(analysis, moment, heap, &snapshot, whose);
                 });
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

Summary summarize(Analysis& analysis, std::optional<uint32_t> pid, std::vector<Observer*> companions,
                  const MomentSpec& at) {
  constexpr size_t kTopSites = 10;
  const Trace& trace = analysis.trace();
  Summary summary{.is_sustained = at.kind == MomentSpec::Kind::sustained, .counters = total_counters(trace)};
  {
    UsageObserver usage(trace, {.pid = pid});
    companions.push_back(&usage);
    analysis.prepare_sites();
    analysis.replay(companions);
    const auto top = [&](Metric metric) {
      std::vector<SiteWeight> sites = rank_sites(usage.profile(metric), analysis);
      sites.resize(std::min(sites.size(), kTopSites));
      return sites;
    };
    summary.totals = pid ? totals_of_pid(analysis, *pid) : analysis.overview().totals;
    // A thread that makes no call is known only by the call that started it.
    summary.threads =
        std::max<uint64_t>(trace.tid_count(), trace.pid_count() + analysis.overview().totals.created_threads);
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

  const Moment moment = analysis.resolve(at, pid);
  const ProcessId largest = summary.is_sustained ? analysis.largest_process(pid) : moment.process;
  const ProcessOverview& process = analysis.overview().processes[index_of(largest)];
  summary.peak_rss_anon = process.peak_rss_anon;
  const Whose whose = pid ? Whose::process : Whose::service;
  if (const auto reason = trace.why_no_layout(largest)) {
    summary.why_no_snapshot = *reason;
    if (has_service_samples(trace))
      summary.explanation =
          explain_memory(analysis, summary.is_sustained ? fullest_moment(analysis, pid) : moment, whose);
  } else {
    summary.worst_waste = process.worst_waste;
    explain_moment(summary, analysis, analysis.nearest_layout(moment), whose);
    summary.far_worse = far_worse_moment(*summary.snapshot, analysis);
  }
  if (const auto& shown = summary.explanation.memory) {
    const auto if_far_larger = [&](const ServiceMemory& memory) {
      return memory.total() > 2 * shown->total() + 8 * kNotable ? std::optional(memory.total()) : std::nullopt;
    };
    summary.far_larger = largest_service_memory(trace, if_far_larger, true);
  }
  if (trace.quality().inspected && !pid) summary.inspected = analysis.overview().readings;
  std::ranges::stable_sort(summary.inspected, std::greater(), &ReadMoment::rss_anon);
  summary.leaks = leaks_for_summary(analysis, at, pid);
  summary.live_data_grew = !summary.leaks && live_data_grew(summary, trace);
  return summary;
}

}  // namespace mprofiler::analyzer
