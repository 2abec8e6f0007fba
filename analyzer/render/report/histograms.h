// Counts each site's allocations by size and by lifetime, in classes that double.
#pragma once

#include "analyzer/render/report/part.h"
#include "analyzer/replay/analysis.h"

namespace mprofiler::analyzer {

class HistogramObserver : public Observer {
 public:
  explicit HistogramObserver(const Analysis& analysis);

  void on_event(const Step& step) override;
  bool takes_runs() const override { return true; }
  void on_run(const CallRun& run) override;

  // Sites beyond the `most_sites` busiest count only in the totals.
  void add_columns(Part& part, size_t most_sites) const;

 private:
  // Class N holds the values up to 2^N times the unit: a byte, or the 100 µs to which events are timed.
  static constexpr size_t kClasses = 40;
  static constexpr uint64_t kLifetimeUnit = 100'000;

  struct Tally {
    double calls = 0, bytes = 0;
  };
  struct SiteTallies {
    SiteId site = SiteId::unknown;
    std::array<Tally, kClasses> sizes{}, lifetimes{};
  };

  SiteTallies& tallies_of(StackId stack);
  void count_release(const Event& event, const Block& block);
  void count(std::array<Tally, kClasses>& classes, uint64_t value, uint64_t size) const;

  const Analysis* analysis_;
  std::vector<uint32_t> slots_;  // by site: the index in tallies_, plus one
  std::vector<SiteTallies> tallies_;
};

}  // namespace mprofiler::analyzer
