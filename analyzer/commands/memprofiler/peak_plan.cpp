#include "analyzer/commands/memprofiler/peak_plan.h"

namespace mprofiler::analyzer {
namespace {

FocusRegions regions_around(const BrkRun& run, Range indexes, uint64_t context) {
  std::vector<Range> widened;
  for (uint64_t index = indexes.start; index < indexes.end; ++index) {
    const JournalEntry entry = run.journal.at(index);
    const Range offsets = offsets_of(entry, run.brk_base);
    if (entry.start >= run.brk_base) widened.push_back({minus_or_zero(offsets.start, context), offsets.end + context});
  }
  std::ranges::sort(widened, {}, &Range::start);
  FocusRegions merged;
  for (const Range range : widened) {
    if (merged.empty() || range.start >= merged.back().end) merged.push_back(range);
    merged.back().end = std::max(merged.back().end, range.end);
  }
  return merged;
}

// Narrows the events to the last ones that touch the focus, and returns how many those are.
uint64_t apply_focus(const BrkRun& run, const PeakSettings& settings, EventSelection& events) {
  const Range all = events.indexes;
  events.focus = regions_around(run, {std::max(all.start, minus_or_zero(all.end, settings.focus_events)), all.end},
                                settings.focus_context);
  if (events.focus.empty()) return all.size();
  uint64_t kept = 0;
  for (uint64_t index = all.end; index-- > all.start && kept < settings.focus_output_events;) {
    if (!in_focus(offsets_of(run.journal.at(index), run.brk_base), events.focus)) continue;
    ++kept;
    events.indexes.start = index;
  }
  return kept;
}

uint64_t layout_bytes(const PeakFinder::Sample& peak, const FocusRegions& focus) {
  constexpr uint64_t kBytesPerFragment = 16;
  uint64_t shown = focus.empty() ? peak.heap_bytes : 0;
  for (const Range region : focus) shown += region.within({0, peak.heap_bytes}).size();
  const double share = static_cast<double>(shown) / static_cast<double>(peak.heap_bytes + 1);
  return kSmallestPage + to_count(share * static_cast<double>(kBytesPerFragment * peak.fragments));
}

}  // namespace

std::vector<PeakPlan> plan_peaks(const BrkRun& run, const PeakSettings& settings, uint64_t bytes_per_event) {
  std::vector<PeakFinder::Sample> peaks = run.peaks;
  std::ranges::stable_sort(peaks, std::greater(), &PeakFinder::Sample::score);
  std::vector<PeakPlan> plans;
  uint64_t bytes = 0;
  for (const PeakFinder::Sample& peak : peaks) {
    PeakPlan plan{run.journal.at(peak.index).time};
    plan.events.indexes = {run.journal.count_before(minus_or_zero(plan.time, settings.window)),
                           std::min(peak.index + 1 + settings.events_after, run.journal.size())};
    bytes += bytes_per_event * (settings.focus ? apply_focus(run, settings, plan.events) : plan.events.indexes.size());
    bytes += layout_bytes(peak, plan.events.focus) * (settings.before_layout ? 2 : 1);
    if (bytes > settings.output_limit && !plans.empty()) break;
    plans.push_back(std::move(plan));
  }
  std::ranges::sort(plans, {}, &PeakPlan::time);
  return plans;
}

}  // namespace mprofiler::analyzer
