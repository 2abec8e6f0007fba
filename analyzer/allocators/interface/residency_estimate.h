// Which pages belong to the heap and which are resident, and the waste that follows, kept up to date event by event.
// At a residency sample it is the kernel's truth. Between samples it is an estimate.
#pragma once

#include <array>

#include "analyzer/layout/block_map.h"
#include "analyzer/layout/page_sample.h"

namespace mprofiler::analyzer {

class ResidencyEstimate {
 public:
  // Of the whole process.
  const RangeSet& resident() const { return resident_; }
  // The pages in which the allocator places blocks, without those of mapped().
  const RangeSet& space() const { return space_; }
  // The pages of live blocks that have a mapping of their own.
  const RangeSet& mapped() const { return mapped_; }
  // Free bytes on resident pages of space().
  uint64_t waste() const { return std::max<int64_t>(static_cast<int64_t>(waste_), 0); }

  // True if the extent lies in resident heap space, which is all that the usual allocation or release needs to know.
  bool is_resident_space(Range extent) const {
    const Range& run = recent_runs_[slot_of(extent.start)];
    return extent.start >= run.start && extent.end <= run.end;
  }
  void occupy(Range extent) { waste_ -= is_resident_space(extent) ? extent.size() : resident_bytes_of(extent); }
  // For an extent that is_resident_space.
  void occupy_resident(Range extent) { waste_ -= extent.size(); }
  void vacate(Range extent) { waste_ += is_resident_space(extent) ? extent.size() : resident_bytes_of(extent); }

  // These take whole pages. `blocks` must hold the live blocks that occupy() was told of.
  void add_space(Range pages);
  void remove_space(Range pages, const BlockMap& blocks);
  // Leaves the pages that live blocks lie on.
  void remove_unused_space(Range pages, const BlockMap& blocks);
  void touch(Range pages, const BlockMap& blocks);
  void drop(Range pages, const BlockMap& blocks);
  // Makes resident what `sample` shows so.
  void touch_as_in(const PageSample& sample, Range pages, const BlockMap& blocks);
  // Drops what `sample` does not show as resident.
  void drop_as_in(const PageSample& sample, Range pages, const BlockMap& blocks);
  void add_mapped(Range pages) { mapped_.add(pages); }
  void remove_mapped(Range pages) { mapped_.remove(pages); }

  // From now on, touching adds no page beyond this many resident bytes.
  void set_ceiling(uint64_t bytes) { ceiling_ = bytes; }
  void adopt(const PageSample& sample, const BlockMap& blocks);

  // Work that grows with the heap is paid from a budget that each event adds to, so that no trace can make a replay
  // quadratic. Without budget the estimates between samples get coarser.
  void add_budget_for_event() { budget_ += kBudgetPerEvent; }
  bool try_spend(uint64_t work) {
    if (budget_ <= 0) return false;
    budget_ -= static_cast<int64_t>(work);
    return true;
  }

  void serialize(auto& archive) {
    archive(resident_, space_, mapped_, waste_, ceiling_, budget_, waste_is_stale_, recent_runs_);
  }

 private:
  static constexpr int64_t kBudgetPerEvent = 32;
  static constexpr size_t kRecentRuns = 32;

  static size_t slot_of(uint64_t address) { return ((address >> 21) ^ (address >> 26)) % kRecentRuns; }
  bool can_track_waste() {
    waste_is_stale_ |= budget_ <= 0;
    return budget_ > 0;
  }
  uint64_t resident_bytes_of(Range extent);
  uint64_t free_bytes_in(Range pages, const BlockMap& blocks);

  RangeSet resident_, space_, mapped_;
  uint64_t waste_ = 0;  // overlapping blocks can make it wrap
  uint64_t ceiling_ = UINT64_MAX;
  int64_t budget_ = 20'000'000;
  bool waste_is_stale_ = false;
  std::array<Range, kRecentRuns> recent_runs_{};  // of resident space, to spare most events a search
};

}  // namespace mprofiler::analyzer
