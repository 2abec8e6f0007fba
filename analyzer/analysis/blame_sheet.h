// Collects the bytes that the rules of blame assign, and turns them into findings.
#pragma once

#include "analyzer/analysis/blame.h"

namespace mprofiler::analyzer {

class BlameSheet final : public Charges {
 public:
  BlameSheet(const Sites& sites, uint64_t time) : sites_(&sites), time_(time), live_(sites.count()) {}

  void add(const Charge& charge) override;
  void add_unblamed(const Gap* gap, double bytes) override;
  void add_overlap(const Block& block, Cause cause) override;
  void add_neighbours(const Gap& gap, const Block* below, const Block* above) override;
  void add_live(const Block& block, uint64_t resident_bytes);

  Blame finish() const;

 private:
  struct StackEntry {
    double bytes = 0;
    const ThresholdRaise* raise = nullptr;
  };
  struct SiteEntry {
    double bytes = 0, already_freed_bytes = 0, realloc_bytes = 0;
    unsigned overlaps = 0;
    uint32_t arenas = 0, last_arena = 0;  // charges come arena by arena
    absl::flat_hash_map<StackId, StackEntry> stacks;
  };
  struct LiveEntry {
    uint64_t blocks = 0, bytes = 0;
    double total_age = 0;
    double freed_bytes = 0;  // resident, and last used by the site
  };
  struct NeighbourEntry {
    double bytes = 0, weighted_lifetime = 0;
  };

  Finding make_finding(SiteId site, Cause cause, const SiteEntry& entry) const;

  void add_holdings(Cause cause, const absl::flat_hash_map<StackId, double>& bytes, Blame& blame) const;

  const Sites* sites_;
  uint64_t time_;
  absl::flat_hash_map<std::pair<SiteId, Cause>, SiteEntry> entries_;
  absl::flat_hash_map<StackId, double> exclusive_;
  absl::flat_hash_map<StackId, double> resident_live_, unblamed_by_stack_;
  std::vector<LiveEntry> live_;  // by site
  absl::flat_hash_map<SiteId, absl::flat_hash_map<SiteId, NeighbourEntry>> neighbours_;
  double unblamed_ = 0;
};

}  // namespace mprofiler::analyzer
