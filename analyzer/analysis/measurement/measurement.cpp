#include "analyzer/analysis/measurement/measurement.h"

#include "analyzer/analysis/explanation.h"
#include "analyzer/analysis/leaks.h"
#include "analyzer/analysis/measurement/ledger_shares.h"
#include "analyzer/analysis/span_scope.h"
#include "analyzer/analysis/usage.h"
#include "analyzer/layout/ledger.h"

namespace mprofiler::analyzer {
namespace {

Doubt doubt_about(Figure figure, const Trace& trace, const View& view) {
  using Reason = logformat::RecordingEnd::Reason;
  const Quality& quality = trace.quality();
  const Reason ending = trace.end() ? trace.end()->reason : Reason::target_ended;
  if (ending == Reason::size_limit) return Doubt::size_limit;
  if (quality.cut_short) return Doubt::cut_short;
  if (quality.lost_events != 0) return Doubt::lost_events;
  if (!quality.complete) return Doubt::incomplete;
  // A scan for references sees all blocks, whenever the recording began and ended.
  if (is_of_samples(figure) || (figure == Figure::leaked && !quality.sampled)) return Doubt::none;
  // The kernel gives these, whatever calls were recorded.
  const bool is_from_calls = figure != Figure::total && figure != Figure::shared;
  if (is_from_calls && quality.sampled) return Doubt::sampled;
  if (is_from_calls && quality.attached_late) return Doubt::attached_late;
  if (ending == Reason::interrupted) return Doubt::interrupted;
  return ending == Reason::duration && figure == Figure::unfreed && !view.to ? Doubt::ended_before_exit : Doubt::none;
}

double value_in(const HeapUsage& usage, Figure figure) {
  if (figure == Figure::free_ratio) return usage.ratios.free_ratio;
  if (figure == Figure::fragmentation_ratio) return usage.ratios.fragmentation_ratio;
  if (figure == Figure::impact_score) return usage.ratios.impact_score;
  const Ledger& ledger = usage.ledger;
  const uint64_t lines[] = {ledger.waste(), ledger.rss_anon, ledger.live,  ledger.overhead,
                            ledger.pinned,  ledger.retained, ledger.other, ledger.untouched};
  static_assert(std::size(lines) == static_cast<size_t>(Figure::free_ratio));
  return static_cast<double>(lines[static_cast<size_t>(figure)]);
}

class Measurer {
 public:
  Measurer(Analysis& analysis, const View& view, Measurement& readings)
      : analysis_(analysis), view_(view), readings_(readings) {}

  void run() {
    // A run that never reached one of its marks did not do the work that any figure is meant to be of.
    attempt([](Figure) { return true; }, &Measurer::require_marks);
    // The pass over the span also finds the moments.
    attempt([](Figure figure) { return figure >= Figure::peak && figure <= Figure::temporary; }, &Measurer::read_usage);
    for (const Figure wanted : {Figure::cpu, Figure::off_cpu, Figure::faults}) {
      attempt([&](Figure figure) { return figure == wanted; }, &Measurer::read_samples);
    }
    attempt([](Figure figure) { return is_of_moment(figure) && !is_of_service(figure); }, &Measurer::read_moments);
    attempt(is_of_service, &Measurer::read_service);
    attempt([](Figure figure) { return figure == Figure::leaked; }, &Measurer::read_leaks);
  }

 private:
  using Figures = std::vector<Figure>;

  void attempt(FunctionRef<bool(Figure)> belongs, void (Measurer::*read)(const Figures&)) {
    Figures figures;
    for (const auto& entry : readings_) {
      if (belongs(entry.first) && entry.second.doubt == Doubt::none) figures.push_back(entry.first);
    }
    try {
      if (!figures.empty()) (this->*read)(figures);
    } catch (const Unsupported& reason) {
      for (const Figure figure : figures) readings_[figure] = {.doubt = Doubt::refused, .refusal = reason.what()};
    }
  }

  void require_marks(const Figures& /*figures*/) {
    for (const auto& spec : {view_.at, view_.from, view_.to}) {
      if (spec && spec->kind == MomentSpec::Kind::mark) analysis_.resolve_bound(*spec, view_.pid);
    }
  }

  Scope scope() const { return span_scope(analysis_, view_.source, view_.pid, view_.from, view_.to); }

  MeasuredFigure reading_of(Profile profile) const {
    MeasuredFigure reading{.value = static_cast<double>(profile.total)};
    for (const SiteWeight& site : rank_sites(profile, analysis_)) {
      reading.lines.push_back({analysis_.sites().location(site.site), static_cast<double>(site.weight)});
    }
    reading.profile = std::move(profile);
    return reading;
  }

  void read_usage(const Figures& figures) {
    analysis_.trace().require_allocations();
    analysis_.require_pid(view_.pid);
    UsageObserver usage(analysis_.trace(), scope());
    analysis_.replay({&usage});
    for (const Figure figure : figures) {
      if (figure == Figure::temporary && analysis_.trace().quality().sampled) {
        readings_[figure].doubt = Doubt::sampled_calls;
      } else {
        readings_[figure] = reading_of(usage.profile(metric_of(figure)));
      }
    }
  }

  void read_samples(const Figures& figures) {
    readings_[figures[0]] = reading_of(build_profile(analysis_, {metric_of(figures[0]), scope()}));
  }

  void read_leaks(const Figures& /*figures*/) {
    if (!has_references(analysis_.trace())) refuse_without_references(analysis_.trace());
    std::optional<Moment> moment;
    if (view_.at && !view_.is_at_a_default) moment = analysis_.resolve(*view_.at, view_.pid);
    const LeakedStacks leaked = leaked_stacks(analysis_, moment, view_.pid);
    MeasuredFigure& reading = readings_[Figure::leaked] = reading_of(profile_of(leaked));
    if (moment) reading.moment = name_of(leaked.scans.front(), analysis_);
    // A pointer that was missed can only add to the figure.
    if (!leaked.problems.empty() && reading.value != 0) {
      reading.refusal = "pointers may have been missed; `manalyze leaks` says why";
    }
    if (leaked.misses_moment) {
      reading.refusal = "no references were recorded at that moment; give --at a mark, or let the program exit";
    }
    if (!reading.refusal.empty()) reading.doubt = Doubt::refused;
  }

  std::vector<Moment> moments() const {
    if (view_.at) {
      const Moment moment = analysis_.resolve(*view_.at, view_.pid);
      return {analysis_.trace().is_read(moment.process) ? analysis_.nearest_layout(moment) : moment};
    }
    const ProcessId largest = analysis_.largest_process(view_.pid);
    const ProcessOverview& process = analysis_.overview().processes[index_of(largest)];
    if (analysis_.trace().why_no_layout(largest)) return {process.peak};
    if (analysis_.trace().quality().inspected) return {process.worst};
    if (analysis_.trace().is_read(largest)) return {process.worst, process.fullest};
    return {process.worst, process.fullest, process.peak};
  }

  void read_moments(const Figures& figures) {
    analysis_.trace().require_blocks();
    if (analysis_.trace().quality().inspected) analysis_.trace().require_layout(analysis_.largest_process(view_.pid));
    const std::vector<Moment> candidates = moments();
    analysis_.visit(candidates, [&](size_t index, const HeapLayout& heap) {
      // A verdict must not rest on a guess, so pages that were only assumed to be written count for no figure.
      HeapLayout certain = heap;
      certain.resident.remove(heap.assumed);
      Figures resident = figures;
      if (std::erase(resident, Figure::untouched) != 0)
        read_moment({Figure::untouched}, candidates[index], heap, false);
      read_moment(resident, candidates[index], certain, index == 0);
    });
  }

  uint64_t service_figure(const ServiceMemory& memory, Figure figure) const {
    uint64_t bytes = 0;
    for (const ProcessShare& share : memory.sample.processes) {
      if (view_.pid && analysis_.trace().process(share.process).pid != *view_.pid) continue;
      bytes += figure == Figure::shared ? share.shared : share.pss() + (figure == Figure::total ? share.swap : 0);
    }
    return bytes;
  }

  Moment moment_of_service(Figure figure) const {
    const Trace& trace = analysis_.trace();
    if (view_.at) return analysis_.resolve(*view_.at, view_.pid);
    const auto largest = largest_service_memory(
        trace, [&](const ServiceMemory& memory) { return std::optional(service_figure(memory, figure)); }, false);
    if (!largest || trace.quality().inspected) return fullest_moment(analysis_, view_.pid);
    const auto size_of = [&](const ProcessShare& share) {
      return std::pair(trace.process(share.process).pid == view_.pid, share.pss());
    };
    return largest->moment_of(std::ranges::max(largest->sample.processes, {}, size_of).process, trace);
  }

  void read_service(const Figures& figures) {
    analysis_.trace().require_blocks();
    std::map<uint64_t, Explanation> by_position;
    for (const Figure figure : figures) {
      const Moment moment = moment_of_service(figure);
      const auto [entry, is_new] = by_position.try_emplace(moment.position);
      if (is_new) entry->second = explain_memory(analysis_, moment, view_.pid ? Whose::process : Whose::service);
      readings_[figure] = reading_of_service(figure, moment, entry->second);
    }
  }

  MeasuredFigure reading_of_service(Figure figure, const Moment& moment, const Explanation& explanation) const {
    const auto memory = service_memory_near(analysis_.trace(), moment);
    if (!memory && figure != Figure::resident) return {.doubt = Doubt::no_service_sample};
    std::vector<StackWeight> weights = (figure == Figure::shared ? explanation.shared : explanation.resident).stacks;
    if (figure != Figure::shared) weights.push_back({StackId::none, explanation.unexplained});
    MeasuredFigure reading = reading_of(Profile::of(Metric::resident, std::move(weights)));
    // A verdict rests on the kernel's own figure.
    if (figure != Figure::resident) reading.value = static_cast<double>(service_figure(*memory, figure));
    reading.between_samples = memory && !memory->measured;
    reading.moment = analysis_.name_of(moment);
    std::map<SiteId, const Finding*> largest;
    for (const Finding& finding : explanation.findings) {
      if (figure != Figure::shared || finding.cause == Cause::shared_memory)
        largest.try_emplace(finding.site, &finding);
    }
    const std::vector<SiteWeight> sites = rank_sites(*reading.profile, analysis_);
    for (size_t line = 0; line < sites.size(); ++line) {
      if (const Finding* finding = largest[sites[line].site]) reading.lines[line].finding = *finding;
    }
    return reading;
  }

  // Keeps each figure's largest value.
  void read_moment(const Figures& figures, const Moment& moment, const HeapLayout& heap, bool gives_ratios) {
    const auto no_layout = analysis_.trace().why_no_layout(moment.process);
    const HeapUsage usage = no_layout ? HeapUsage() : measure_usage(heap);
    std::optional<LedgerShares> shares;
    for (const Figure figure : figures) {
      MeasuredFigure& reading = readings_[figure];
      if (!needs_layout(figure)) {
        MeasuredFigure here = reading_of(live_profile(heap, analysis_.trace(), view_.source));
        if (here.value <= reading.value) continue;
        reading = std::move(here);
      } else if (no_layout) {
        reading = {.doubt = Doubt::refused, .refusal = *no_layout};
        continue;
      } else {
        const double value = value_in(usage, figure);
        if (unit_of(figure) == Unit::ratio ? !gives_ratios : value <= reading.value) continue;
        reading = {.value = value,
                   .between_samples = !usage.ledger.measured && !heap.is_read() && unit_of(figure) != Unit::ratio};
        reading.is_of_core = heap.reading && heap.reading->is_of_core();
        if (!shares) shares.emplace(analysis_, heap, moment.time);
        shares->explain(figure, reading);
      }
      reading.moment = analysis_.name_of(moment);
    }
  }

  Analysis& analysis_;
  const View& view_;
  Measurement& readings_;
};

}  // namespace

Measurement measure(Analysis& analysis, const View& view, const std::set<Figure>& figures) {
  Measurement readings;
  for (const Figure figure : figures) readings[figure];
  Measurer(analysis, view, readings).run();
  for (auto& [figure, reading] : readings) {
    const Doubt doubt = doubt_about(figure, analysis.trace(), view);
    // A mark is often missing because the trace is cut short.
    if (reading.doubt == Doubt::none || analysis.trace().quality().cut_short) reading.doubt = doubt;
  }
  return readings;
}

}  // namespace mprofiler::analyzer
