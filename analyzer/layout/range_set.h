// A set of addresses, kept as ranges that neither overlap nor touch. Copies are cheap.
#pragma once

#include <map>
#include <vector>

#include "analyzer/layout/block.h"
#include "analyzer/layout/copy_on_write.h"

namespace mprofiler::analyzer {

class RangeSet {
 public:
  // These return how many bytes were added or removed.
  uint64_t add(Range range);
  uint64_t remove(Range range);
  uint64_t remove(const RangeSet& other);

  uint64_t bytes() const { return bytes_; }
  size_t run_count() const { return starts_by_end_->size(); }
  uint64_t bytes_in(Range range) const;
  // The range of the set that holds `address`, or an empty one.
  Range run_at(uint64_t address) const;
  bool contains(uint64_t address) const { return !run_at(address).empty(); }

  // The parts of the set within `range`, ascending.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    if (range.empty()) return;
    for (auto run = starts_by_end_->upper_bound(range.start); run != starts_by_end_->end(); ++run) {
      if (run->second >= range.end) break;
      visit(Range{run->second, run->first}.within(range));
    }
  }

  std::vector<Range> runs(Range range = kAllAddresses) const;

 private:
  CopyOnWrite<std::map<uint64_t, uint64_t>> starts_by_end_;
  uint64_t bytes_ = 0;
};

// As RangeSet::bytes_in, but quick for many small ranges that lie close together.
class ResidentBytes {
 public:
  explicit ResidentBytes(const RangeSet& set) : set_(&set) {}

  uint64_t in(Range range) {
    if (range.start >= recent_.start && range.end <= recent_.end) return range.size();
    recent_ = set_->run_at(range.start);
    return set_->bytes_in(range);
  }

 private:
  const RangeSet* set_;
  Range recent_;
};

RangeSet common_part(const RangeSet& one, const RangeSet& other);
// The parts of `range` that are not in `set`, ascending.
std::vector<Range> missing_from(const RangeSet& set, Range range);

}  // namespace mprofiler::analyzer
