#include "analyzer/allocators/interface/residency_estimate.h"

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {

uint64_t ResidencyEstimate::resident_bytes_of(Range extent) {
  if (const Range run = resident_.run_at(extent.start); run.end >= extent.end) {
    recent_runs_[slot_of(extent.start)] = run.within(space_.run_at(extent.start));
    return extent.size();
  }
  if (!can_track_waste()) return 0;
  uint64_t bytes = 0;
  resident_.for_each(extent, [&](Range run) {
    bytes += run.size();
    --budget_;
  });
  return bytes;
}

uint64_t ResidencyEstimate::free_bytes_in(Range pages, const BlockMap& blocks) {
  uint64_t bytes = 0;
  if (!can_track_waste()) return bytes;
  space_.for_each(pages, [&](Range part) {
    const Occupancy occupancy = measure_occupancy(blocks, part);
    bytes += occupancy.free;
    budget_ -= static_cast<int64_t>(1 + occupancy.pages_visited);
  });
  return bytes;
}

void ResidencyEstimate::add_space(Range pages) {
  for (const Range added : missing_from(space_, pages)) waste_ += resident_bytes_of(added);
  space_.add(pages);
}

void ResidencyEstimate::remove_space(Range pages, const BlockMap& blocks) {
  if (space_.bytes_in(pages) == 0) return;
  if (can_track_waste()) {
    resident_.for_each(pages, [&](Range run) { waste_ -= free_bytes_in(run, blocks); });
  }
  space_.remove(pages);
  recent_runs_ = {};
}

void ResidencyEstimate::remove_unused_space(Range pages, const BlockMap& blocks) {
  std::vector<Range> unused;
  const Occupancy occupancy = measure_occupancy(blocks, pages, [&](Range gap) { unused.push_back(gap.whole_pages()); });
  budget_ -= static_cast<int64_t>(occupancy.pages_visited);
  for (const Range part : unused) remove_space(part, blocks);
}

void ResidencyEstimate::touch(Range pages, const BlockMap& blocks) {
  if (resident_.run_at(pages.start).end >= pages.end) return;
  for (Range added : missing_from(resident_, pages)) {
    added.end = added.start + std::min(added.size(), page_floor(minus_or_zero(ceiling_, resident_.bytes())));
    waste_ += free_bytes_in(added, blocks);
    resident_.add(added);
  }
}

void ResidencyEstimate::drop(Range pages, const BlockMap& blocks) {
  resident_.for_each(pages, [&](Range run) { waste_ -= free_bytes_in(run, blocks); });
  if (resident_.remove(pages) != 0) recent_runs_ = {};
}

void ResidencyEstimate::touch_as_in(const PageSample& sample, Range pages, const BlockMap& blocks) {
  if (budget_ <= 0) return;
  sample.resident.for_each(pages, [&](Range run) {
    touch(run, blocks);
    budget_ -= 4;
  });
}

void ResidencyEstimate::drop_as_in(const PageSample& sample, Range pages, const BlockMap& blocks) {
  if (budget_ <= 0) return;
  for (const Range absent : missing_from(sample.resident, pages)) {
    drop(absent, blocks);
    budget_ -= 4;
  }
}

void ResidencyEstimate::adopt(const PageSample& sample, const BlockMap& blocks) {
  budget_ += kBudgetPerEvent * static_cast<int64_t>(sample.resident.run_count() + sample.mappings.size());
  if (waste_is_stale_ && budget_ > 0) {
    // Start afresh: every resident page then counts as gained.
    resident_ = RangeSet();
    waste_ = 0;
    waste_is_stale_ = false;
  }
  if (can_track_waste()) {
    // Only the pages that changed are looked at, so that a sample of a large, quiet heap is cheap.
    resident_.for_each(kAllAddresses, [&](Range run) {
      for (const Range lost : missing_from(sample.resident, run)) waste_ -= free_bytes_in(lost, blocks);
    });
    sample.resident.for_each(kAllAddresses, [&](Range run) {
      for (const Range gained : missing_from(resident_, run)) waste_ += free_bytes_in(gained, blocks);
    });
  }
  resident_ = sample.resident;
  recent_runs_ = {};
}

}  // namespace mprofiler::analyzer
