#include "analyzer/render/report/histograms.h"

#include <bit>

namespace mprofiler::analyzer {

HistogramObserver::HistogramObserver(const Analysis& analysis)
    : analysis_(&analysis), slots_(analysis.sites().count()) {}

inline HistogramObserver::SiteTallies& HistogramObserver::tallies_of(StackId stack) {
  const SiteId site = analysis_->sites().of(stack);
  uint32_t& slot = slots_[index_of(site)];
  if (slot == 0) {
    tallies_.push_back({site});
    slot = tallies_.size();
  }
  return tallies_[slot - 1];
}

inline void HistogramObserver::count(std::array<Tally, kClasses>& classes, uint64_t value, uint64_t size) const {
  Tally& tally = classes[std::min<size_t>(std::bit_width(minus_or_zero(value, 1)), kClasses - 1)];
  const double weight = analysis_->trace().weight_of(size);
  tally.calls += weight;
  tally.bytes += weight * static_cast<double>(size);
}

inline void HistogramObserver::count_release(const Event& event, const Block& block) {
  const uint64_t units = (minus_or_zero(event.time, block.time) + kLifetimeUnit - 1) / kLifetimeUnit;
  count(tallies_of(block.stack).lifetimes, units, block.size());
}

void HistogramObserver::on_event(const Step& step) {
  const Event& event = step.event;
  if (event.kind != EventKind::allocate && event.kind != EventKind::release) return;
  for (const Block& block : step.released) {
    if (!step.process.inherited(block)) count_release(event, block);
  }
  if (event.kind == EventKind::allocate) count(tallies_of(event.stack).sizes, event.size, event.size);
}

void HistogramObserver::on_run(const CallRun& run) {
  for (size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    if (event.kind == EventKind::allocate) {
      count(tallies_of(event.stack).sizes, event.size, event.size);
    } else if (!run.process.inherited(run.effects[at].released)) {
      count_release(event, run.effects[at].released);
    }
  }
}

void HistogramObserver::add_columns(Part& part, size_t most_sites) const {
  std::vector<std::pair<double, const SiteTallies*>> busiest;
  SiteTallies total;
  for (const SiteTallies& site : tallies_) {
    double bytes = 0;
    for (size_t index = 0; index < kClasses; ++index) {
      for (const auto classes : {&SiteTallies::sizes, &SiteTallies::lifetimes}) {
        (total.*classes)[index].calls += (site.*classes)[index].calls;
        (total.*classes)[index].bytes += (site.*classes)[index].bytes;
      }
      bytes += site.sizes[index].bytes + 64 * site.sizes[index].calls;
    }
    busiest.emplace_back(-bytes, &site);
  }
  std::ranges::sort(busiest);
  busiest.resize(std::min(busiest.size(), most_sites));

  // `owner` is 0 for the totals, and otherwise the site plus one.
  const auto add = [&](const std::string& name, uint64_t owner, const std::array<Tally, kClasses>& classes) {
    for (size_t index = 0; index < kClasses; ++index) {
      if (classes[index].calls == 0) continue;
      part[name + ".owner"].add_near(owner);
      part[name + ".class"].add(index);
      part[name + ".calls"].add(to_count(classes[index].calls));
      part[name + ".bytes"].add(to_count(classes[index].bytes));
    }
  };
  add("sizes", 0, total.sizes);
  add("lifetimes", 0, total.lifetimes);
  for (const auto& entry : busiest) {
    add("sizes", index_of(entry.second->site) + 1, entry.second->sizes);
    add("lifetimes", index_of(entry.second->site) + 1, entry.second->lifetimes);
  }
}

}  // namespace mprofiler::analyzer
