#include "analyzer/render/report/result_columns.h"

#include <fmt/core.h>

#include <set>

#include "logformat/log/probe_records.h"

namespace mprofiler::analyzer {
namespace {

// As rank_sites has it.
SiteId site_in_profile(StackId stack, Metric metric, const Analysis& analysis) {
  if (!is_stack_sample(metric) || stack == StackId::none) return analysis.sites().of(stack);
  return analysis.sites().at(analysis.stacks().locations_of(analysis.stacks().frame_of(stack)).front());
}

// Cuts a span of time into equal slots.
class TimeSlots {
 public:
  TimeSlots(uint64_t from, uint64_t to, size_t count)
      : from_(from), to_(to), count_(count), width_(minus_or_zero(to, from) / count + 1) {}

  // The first and the last slot take what lies outside, so that lines reach the edges.
  size_t size() const { return count_ + 2; }
  size_t at(uint64_t time) const { return time < from_ ? 0 : time > to_ ? count_ + 1 : 1 + (time - from_) / width_; }
  uint64_t end_of(size_t slot) const { return from_ + slot * width_; }

 private:
  uint64_t from_, to_;
  size_t count_;
  uint64_t width_;
};

struct SeriesSlot {
  uint64_t time = 0;
  double value = NAN;
};

void add_one_series(Part& part, const logformat::Series& series, const std::vector<SeriesSlot>& slots, bool reduced,
                    const std::string& note) {
  constexpr size_t kLongest = 200;
  uint64_t count = 0;
  for (const SeriesSlot& slot : slots) {
    if (std::isnan(slot.value)) continue;
    part["point.time"].add_near(slot.time);
    part["point.value"].add_text(fmt::format("{}", slot.value));
    ++count;
  }
  part["series.name"].add_text(shortened_text(series.name, kLongest));
  part["series.source"].add_text(shortened_text(series.source, kLongest));
  part["series.unit"].add_text(shortened_text(series.unit, kLongest));
  part["series.unavailable"].add_text(shortened_text(series.unavailable, kLongest));
  part["series.note"].add_text(shortened_text(note, kLongest));
  part["series.pid"].add(series.pid);
  part["series.cumulative"].add(series.cumulative ? 1 : 0);
  part["series.reduced"].add(reduced ? 1 : 0);
  part["series.points"].add(count);
}

void add_sample_rates(Part& part, const Trace& trace, uint64_t from, uint64_t to) {
  using logformat::StackSample;
  // A slot needs several samples for its rate to mean anything.
  constexpr uint64_t kShortestSlot = 50'000'000;
  const TimeSlots slots(from, to, std::clamp<uint64_t>(minus_or_zero(to, from) / kShortestSlot, 1, 400));
  std::array<std::vector<double>, 2> weights;
  trace.log().for_each<StackSample>([&](const StackSample& sample) {
    if (sample.type != StackSample::Type::cpu && sample.type != StackSample::Type::fault) return;
    std::vector<double>& of_type = weights[sample.type == StackSample::Type::cpu ? 0 : 1];
    of_type.resize(slots.size());
    of_type[slots.at(sample.time)] += static_cast<double>(sample.weight);
  });
  for (size_t type = 0; type < weights.size(); ++type) {
    if (weights[type].empty()) continue;
    std::vector<SeriesSlot> totals;
    double total = 0;
    for (size_t slot = 0; slot + 1 < slots.size(); ++slot) {
      totals.push_back({slots.end_of(slot), total += weights[type][slot]});
    }
    add_one_series(part,
                   {.name = type == 0 ? "CPU samples" : "sampled faults", .source = "samples", .cumulative = true},
                   totals, false, "");
  }
}

}  // namespace

void add_profile_columns(Part& part, const Profile& profile, const Analysis& analysis, size_t most,
                         const std::string& prefix) {
  const std::string name = prefix + name_of(profile.metric);
  std::vector<StackWeight> stacks = profile.stacks;
  const auto kept_end = stacks.begin() + static_cast<ptrdiff_t>(std::min(most, stacks.size()));
  std::partial_sort(stacks.begin(), kept_end, stacks.end(), [](const StackWeight& one, const StackWeight& other) {
    return std::pair(other.weight, one.stack) < std::pair(one.weight, other.stack);
  });
  PartColumn &ids = part[name + ".stack"], &sites = part[name + ".site"], &weights = part[name + ".weight"];
  const auto add = [&](StackId stack, SiteId site, uint64_t weight) {
    ids.add(index_of(stack));
    sites.add(index_of(site));
    weights.add(weight);
  };

  absl::flat_hash_map<SiteId, uint64_t> listed;
  for (auto entry = stacks.begin(); entry != kept_end; ++entry) {
    const SiteId site = site_in_profile(entry->stack, profile.metric, analysis);
    add(entry->stack, site, entry->weight);
    listed[site] += entry->weight;
    part.used_ids.stacks.push_back(entry->stack);
  }
  size_t rank = 0;
  for (const SiteWeight& site : rank_sites(profile, analysis)) {
    const auto found = listed.find(site.site);
    if (rank++ >= most && found == listed.end()) continue;
    const uint64_t rest = site.weight - (found == listed.end() ? 0 : found->second);
    if (rest != 0) add(StackId::none, site.site, rest);
    part.used_ids.sites.push_back(site.site);
  }
  part[name + ".total"].add(profile.total);
  part[name + ".stacks"].add(stacks.size());
}

void add_point_columns(Part& part, const HistoryPoint& point) {
  constexpr double kRatioScale = 10'000;
  const Ledger& ledger = point.ledger;
  part["at.position"].add_near(point.position);
  part["at.time"].add_near(point.time);
  part["at.requested"].add_near(point.live_bytes);
  part["at.rss"].add_near(ledger.rss_anon);
  part["at.live"].add_near(ledger.live);
  part["at.overhead"].add_near(ledger.overhead);
  part["at.pinned"].add_near(ledger.pinned);
  part["at.retained"].add_near(ledger.retained);
  part["at.other"].add_near(ledger.other);
  part["at.measured"].add(ledger.measured ? 1 : 0);
  part["at.free"].add_near(to_count(point.ratios.free_ratio * kRatioScale));
  part["at.fragmentation"].add_near(to_count(point.ratios.fragmentation_ratio * kRatioScale));
  part["at.impact"].add_near(to_count(point.ratios.impact_score * kRatioScale));
}

void add_history_columns(Part& part, const History& history, const Analysis& analysis) {
  for (const HistoryPoint& point : history.points) add_point_columns(part, point);
  part["brk.count"].add(history.brk_event_count);
  for (const BrkEvent& event : history.brk_events) {
    const SiteId site = analysis.sites().of(event.stack);
    part["brk.position"].add_near(event.position);
    part["brk.time"].add_near(event.time);
    part["brk.old"].add_near(event.old_break);
    part["brk.new"].add_near(event.new_break);
    part["brk.site"].add(index_of(site));
    part["brk.needless"].add(event.grew_despite_free_space() ? 1 : 0);
    part.used_ids.sites.push_back(site);
  }
}

std::vector<uint32_t> bare_pids(const Trace& trace) {
  constexpr size_t kMostPids = 100;
  if (!trace.processes().empty()) return {};
  std::set<uint32_t> pids;
  for (const logformat::Series& series : trace.series()) pids.insert(series.pid);
  trace.log().for_each<logformat::StackSample>([&](const logformat::StackSample& sample) { pids.insert(sample.pid); });
  pids.erase(0);
  return {pids.begin(), std::next(pids.begin(), static_cast<ptrdiff_t>(std::min(pids.size(), kMostPids)))};
}

void add_series_columns(Part& part, const Trace& trace, uint64_t from, uint64_t to, size_t most_points) {
  constexpr size_t kFewestSlots = 100, kMostSlots = 1200;
  const std::vector<logformat::Series>& series = trace.series();
  const size_t count = std::min(series.size(), most_points / kFewestSlots);
  const TimeSlots slots(from, to, std::min(most_points / std::max<size_t>(count, 1), kMostSlots));
  std::vector<std::vector<SeriesSlot>> kept(count, std::vector<SeriesSlot>(slots.size()));
  std::vector<bool> reduced(count);
  trace.log().for_each<logformat::SeriesPoint>([&](const logformat::SeriesPoint& point) {
    if (point.series >= count || !std::isfinite(point.value)) return;
    const size_t index = slots.at(point.time);
    SeriesSlot& slot = kept[point.series][index];
    if (!std::isnan(slot.value)) {
      if (index + 1 == slots.size()) return;
      if (index != 0) reduced[point.series] = true;
      // A level keeps its spikes.
      if (index != 0 && !series[point.series].cumulative && std::abs(point.value) < std::abs(slot.value)) return;
    }
    slot = {point.time, point.value};
  });
  std::vector<std::string> notes(count);
  trace.log().for_each<logformat::SeriesNote>([&](const logformat::SeriesNote& note) {
    if (note.series < count) notes[note.series] = note.text.substr(0, 1000);
  });
  add_sample_rates(part, trace, from, to);
  for (size_t index = 0; index < count; ++index) {
    add_one_series(part, series[index], kept[index], reduced[index], notes[index]);
  }
  part["series.omitted"].add(series.size() - count);
}

}  // namespace mprofiler::analyzer
