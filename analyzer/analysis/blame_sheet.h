// Collects the bytes that the rules of blame assign, and turns them into findings.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "analyzer/analysis/blame.h"

namespace mprofiler::analyzer {

class BlameSheet final : public Charges {
 public:
  // Resident bytes.
  struct BlockBytes {
    uint64_t live = 0, overhead = 0;
    uint64_t padding = 0;   // the gap that its alignment left below it
    uint64_t slab_end = 0;  // the gap below it, if that is too small for the size class on both sides
  };

  BlameSheet(const Analysis& analysis, uint64_t time, bool is_of_objects)
      : sites_(&analysis.sites()),
        types_(is_of_objects ? &analysis.trace().types() : nullptr),
        time_(time),
        by_stack_(analysis.stacks().count()),
        live_(sites_->count()) {}

  void add(const Charge& charge) override;
  void add_unblamed(const Gap* gap, double bytes) override;
  void add_overlap(const Block& block, Cause cause) override;
  void add_neighbours(const Gap& gap, const Block* below, const Block* above) override;
  void add_live(const Block& block, const BlockBytes& bytes);
  // For a run that is all resident. False, with nothing done, if its blocks must be added one by one.
  bool add_live(const SolidRun& run);
  // There are millions of these, so they are summed by stack, and become charges at the end of their region.
  void add_pinned(StackId stack, double bytes) {
    double& pinned = by_stack_[index_of(stack)].pinned;
    if (pinned == 0) pinning_stacks_.push_back(stack);
    pinned += bytes;
  }
  void charge_pinned(uint32_t arena);

  Blame finish() const;

 private:
  struct StackEntry {
    double bytes = 0;
    const ThresholdRaise* raise = nullptr;
  };
  struct SiteEntry {
    double bytes = 0, already_freed_bytes = 0, realloc_bytes = 0, thread_cache_bytes = 0;
    unsigned overlaps = 0;
    uint32_t arenas = 0, last_arena = 0;  // charges come arena by arena
    absl::flat_hash_map<StackId, StackEntry> stacks;
  };
  struct LiveEntry {
    uint64_t blocks = 0, bytes = 0;
    double total_age = 0;
    double freed_bytes = 0;  // resident, and last used by the site
    uint64_t padding = 0, slab_ends = 0, slack = 0, mapped_overhead = 0;
  };
  struct StackSums {
    double pinned = 0;  // not yet charged
    uint64_t resident_live = 0, rounding = 0, alignment = 0;
  };
  struct AlignedHoles {
    double bytes = 0;
    uint64_t smallest = UINT64_MAX, largest = 0;
    StackId stack = StackId::none;
    absl::flat_hash_set<ThreadId> threads;

    // Holes of different sizes would not have fitted without the alignment either.
    bool have_one_size() const { return largest - smallest <= largest / 8; }
  };
  struct NeighbourEntry {
    double bytes = 0, weighted_lifetime = 0;
  };

  NeighbourEntry& neighbours_of(SiteId live, SiteId freed);
  Finding make_finding(SiteId site, Cause cause, const SiteEntry& entry) const;
  std::vector<std::string> types_of(const SiteEntry& entry) const;
  Variety variety_of(SiteId site, Cause cause, const SiteEntry& entry) const;
  std::map<StackId, double> sums_by_stack(uint64_t StackSums::*sum) const;
  void add_aligned_holes(Blame& blame) const;
  void add_holdings(Cause cause, const std::map<StackId, double>& bytes, Blame& blame) const;

  const Sites* sites_;
  const StackTypes* types_;  // null for malloc's blocks
  uint64_t time_;
  absl::flat_hash_map<std::pair<SiteId, Cause>, SiteEntry> entries_;
  absl::flat_hash_map<StackId, double> exclusive_;
  absl::flat_hash_map<StackId, double> unblamed_by_stack_;
  std::vector<StackSums> by_stack_;
  std::vector<StackId> pinning_stacks_;
  std::vector<LiveEntry> live_;  // by site
  absl::flat_hash_map<SiteId, absl::flat_hash_map<SiteId, NeighbourEntry>> neighbours_;
  std::pair<SiteId, SiteId> last_neighbours_;
  NeighbourEntry* last_neighbour_entry_ = nullptr;
  std::map<SiteId, AlignedHoles> aligned_holes_;
  double unblamed_ = 0;
};

}  // namespace mprofiler::analyzer
