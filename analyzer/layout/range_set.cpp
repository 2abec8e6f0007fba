#include "analyzer/layout/range_set.h"

namespace mprofiler::analyzer {

uint64_t RangeSet::add(Range range) {
  if (range.empty() || run_at(range.start).end >= range.end) return 0;
  auto& runs = starts_by_end_.write();
  const uint64_t before = bytes_;
  auto run = runs.lower_bound(range.start);
  for (; run != runs.end() && run->second <= range.end; run = runs.erase(run)) {
    bytes_ -= run->first - run->second;
    range = {std::min(range.start, run->second), std::max(range.end, run->first)};
  }
  runs.emplace_hint(run, range.end, range.start);
  bytes_ += range.size();
  return bytes_ - before;
}

uint64_t RangeSet::remove(Range range) {
  const uint64_t removed = bytes_in(range);
  if (removed == 0) return 0;
  auto& runs = starts_by_end_.write();
  for (auto run = runs.upper_bound(range.start); run != runs.end() && run->second < range.end;) {
    if (run->second < range.start) runs.emplace_hint(run, range.start, run->second);
    if (run->first > range.end) {
      run->second = range.end;
      break;
    }
    run = runs.erase(run);
  }
  bytes_ -= removed;
  return removed;
}

uint64_t RangeSet::bytes_in(Range range) const {
  uint64_t total = 0;
  for_each(range, [&](Range run) { total += run.size(); });
  return total;
}

Range RangeSet::run_at(uint64_t address) const {
  const auto run = starts_by_end_->upper_bound(address);
  return run == starts_by_end_->end() || run->second > address ? Range{} : Range{run->second, run->first};
}

std::vector<Range> RangeSet::runs(Range range) const {
  std::vector<Range> all;
  for_each(range, [&](Range run) { all.push_back(run); });
  return all;
}

uint64_t RangeSet::remove(const RangeSet& other) {
  uint64_t removed = 0;
  other.for_each(kAllAddresses, [&](Range run) { removed += remove(run); });
  return removed;
}

RangeSet common_part(const RangeSet& one, const RangeSet& other) {
  RangeSet common;
  one.for_each(kAllAddresses, [&](Range run) { other.for_each(run, [&](Range part) { common.add(part); }); });
  return common;
}

std::vector<Range> missing_from(const RangeSet& set, Range range) {
  std::vector<Range> missing;
  set.for_each(range, [&](Range run) {
    if (run.start > range.start) missing.push_back({range.start, run.start});
    range.start = run.end;
  });
  if (!range.empty()) missing.push_back(range);
  return missing;
}

}  // namespace mprofiler::analyzer
