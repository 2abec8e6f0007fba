#include "analyzer/replay/sample_correction.h"

#include <utility>

#include "analyzer/layout/occupancy.h"

namespace mprofiler::analyzer {
namespace {

struct SampleDrift {
  RangeSet gained;  // newly resident, though no block, stack, file or mapping of the program lies there
  RangeSet lost;    // no longer resident, though a live block lies there
  // Those with the free pages beside them, which the same trim took too early.
  RangeSet lost_runs;
};

SampleDrift find_drift(const PageSample& sample, const ResidencyEstimate& pages, const LiveBlocks& live) {
  using Type = logformat::Mapping::Type;
  SampleDrift drift;
  for (const PageSample::Mapping& mapping : sample.mappings) {
    if (mapping.type != Type::anonymous && mapping.type != Type::brk_heap) continue;
    sample.resident.for_each(mapping.range, [&](Range run) {
      for (const Range gained : missing_from(pages.resident(), run)) {
        drift.gained.add(gained);
        for (const BlockMap* owners : {&live.heap(), &live.mappings()}) {
          for_each_extent(*owners, gained,
                          [&](const Block&, Range part) { drift.gained.remove(part.touched_pages()); });
        }
      }
    });
  }
  pages.resident().for_each(kAllAddresses, [&](Range run) {
    for (const Range lost : missing_from(sample.resident, run)) {
      for (const BlockMap* owners : {&live.heap(), &live.mappings()}) {
        for_each_extent(*owners, lost, [&](const Block&, Range part) { drift.lost.add(part.touched_pages()); });
      }
      if (drift.lost.bytes_in(lost) > 0) drift.lost_runs.add(lost);
    }
  });
  return drift;
}

// A hundredth of RSS, but never so much that a measured ledger could be wrong by megabytes.
uint64_t tolerated_drift(uint64_t rss_anon) { return std::clamp(rss_anon / 100, 256 * kKiB, kMiB); }

}  // namespace

void SampleCorrection::load_next(SampleStore& store) {
  const std::vector<uint32_t>& indexes = trace_->samples_of(process_);
  next_ = seen_ < indexes.size() ? store.load(indexes[seen_]) : nullptr;
}

PeakLimits SampleCorrection::peak_limits() const {
  const PageSample* own_last = seen_ > 0 ? last_.get() : nullptr;
  const uint64_t peak_before = own_last != nullptr ? own_last->peak_rss : 0;
  const uint64_t others_before = own_last != nullptr ? own_last->rss_not_anon : 0;
  const uint64_t others_after = next_ ? next_->rss_not_anon : others_before;
  const uint64_t peak_of_all = trace_->end() ? trace_->end()->peak_rss : 0;
  const uint64_t peak = next_ ? next_->peak_rss : std::max(peak_before, peak_of_all);
  if (peak == 0) return {};

  PeakLimits limits{.likely = minus_or_zero(peak, std::min(others_before, others_after))};
  // After its last sample, a process has a mark of its own only if it is the only one.
  if (!next_ && (peak_of_all == 0 || trace_->processes().size() > 1)) return limits;
  limits.most = peak;
  if (peak > peak_before) limits.proven = minus_or_zero(peak, std::max(others_before, others_after));
  return limits;
}

void SampleCorrection::reload(SampleStore& store) {
  last_ = last_index_ ? store.load(*last_index_) : nullptr;
  load_next(store);
}

void SampleCorrection::on_fork(ProcessId child) {
  process_ = child;
  seen_ = 0;
  next_ = nullptr;
}

void SampleCorrection::start(SampleStore& store, ResidencyEstimate& pages, const BlockMap& blocks) {
  if (!next_) load_next(store);
  pages.set_ceiling(peak_limits().most);
  if (last_ || !next_) return;
  last_ = next_;
  last_index_ = trace_->samples_of(process_)[seen_];
  for (const PageSample::Mapping& mapping : last_->mappings) {
    using Type = logformat::Mapping::Type;
    if (mapping.type != Type::anonymous && mapping.type != Type::brk_heap)
      pages.touch_as_in(*last_, mapping.range, blocks);
  }
}

std::optional<PageSample> SampleCorrection::advance(uint32_t index, SampleStore& store, const ResidencyEstimate& pages,
                                                    const LiveBlocks& live) {
  const std::vector<uint32_t>& indexes = trace_->samples_of(process_);
  // A record counts once, so that a small hostile trace cannot have a large one loaded again and again.
  if (trace_->samples()[index].process != process_ || (seen_ > 0 && index <= indexes[seen_ - 1])) return std::nullopt;
  last_ = next_ && indexes[seen_] == index ? next_ : store.load(index);
  last_index_ = index;
  seen_ = std::ranges::upper_bound(indexes, index) - indexes.begin();
  load_next(store);
  return believed_part(trace_->samples()[index], pages, live);
}

// Where a periodic sample of a running program is far from its calls, the estimate stays until the next sample agrees.
// A mark or the exit has no such second chance, and is taken as it is.
PageSample SampleCorrection::believed_part(const SampleInfo& info, const ResidencyEstimate& pages,
                                           const LiveBlocks& live) {
  PageSample believed = *last_;
  const RangeSet doubted_before = std::exchange(doubted_, {});
  has_drifted_ = false;
  const bool is_periodic = info.reason == logformat::Residency::Reason::periodic;
  if (info.still && !is_periodic) return believed;

  SampleDrift drift = find_drift(believed, pages, live);
  if (info.still) {
    // Only a call that was already under way can show: pages outside the heap that it had yet to unmap.
    const auto keep = [&](Range run) { drift.gained.remove(run); };
    pages.space().for_each(kAllAddresses, keep);
    (next_ ? *next_ : believed).resident.for_each(kAllAddresses, keep);
    drift.lost = drift.lost_runs = {};
  }
  // The kernel's total is read after the pages, and also counts a mapping that is being torn down.
  const uint64_t unseen = is_periodic ? minus_or_zero(believed.rss_anon, believed.resident.bytes()) : 0;
  has_drifted_ = drift.gained.bytes() + drift.lost.bytes() + unseen > tolerated_drift(believed.rss_anon);
  if (!has_drifted_ || !is_periodic) return believed;

  const auto doubt = [&](const RangeSet& drifted, uint64_t (RangeSet::*undo)(Range)) {
    drifted.for_each(kAllAddresses, [&](Range run) {
      for (const Range part : missing_from(doubted_before, run)) {
        (believed.resident.*undo)(part);
        doubted_.add(part);
      }
    });
  };
  doubt(drift.gained, &RangeSet::remove);
  doubt(drift.lost_runs, &RangeSet::add);
  return believed;
}

}  // namespace mprofiler::analyzer
