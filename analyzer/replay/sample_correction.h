// Follows the residency samples of one process, and decides how far each corrects the estimate of its pages.
//
// A sample of a running program is recorded before the calls that were made while its pages were read, and so shows
// their effect too early. The pages on which it contradicts the calls before it are its drift.
#pragma once

#include "analyzer/allocators/interface/residency_estimate.h"
#include "analyzer/replay/live_blocks.h"
#include "analyzer/replay/sample_store.h"

namespace mprofiler::analyzer {

// What the kernel's high-water mark says of RssAnon between the last sample and the next.
struct PeakLimits {
  uint64_t most = UINT64_MAX;    // it was never above this
  uint64_t likely = UINT64_MAX;  // nor above this, unless file or shared pages came and went
  uint64_t proven = 0;           // it did reach this
};

class SampleCorrection {
 public:
  SampleCorrection(const Trace& trace, ProcessId process) : trace_(&trace), process_(process) {}

  // The last sample; before the first, that one. Null if the process has none.
  const std::shared_ptr<const PageSample>& last() const { return last_; }
  // The one to come, or null.
  const PageSample* next() const { return next_.get(); }
  PeakLimits peak_limits() const;
  // Whether the last one drifted too much to count as a measurement.
  bool has_drifted() const { return has_drifted_; }

  // At the start of a process. Until the first sample, its stacks and data are taken to be as they will be then.
  void start(SampleStore& store, ResidencyEstimate& pages, const BlockMap& blocks);
  // Moves on to the sample with this index, and returns the part of it that is believed. Returns nothing if the sample
  // is of another process or was seen before.
  std::optional<PageSample> advance(uint32_t index, SampleStore& store, const ResidencyEstimate& pages,
                                    const LiveBlocks& live);
  void on_fork(ProcessId child);

  // After loading, call reload.
  void serialize(auto& archive) { archive(last_index_, seen_, has_drifted_, doubted_); }
  void reload(SampleStore& store);

 private:
  void load_next(SampleStore& store);
  PageSample believed_part(const SampleInfo& info, const ResidencyEstimate& pages, const LiveBlocks& live);

  const Trace* trace_;
  ProcessId process_;
  std::optional<uint32_t> last_index_;
  size_t seen_ = 0;  // of the samples of this process
  bool has_drifted_ = false;
  RangeSet doubted_;  // pages on which the last sample was not believed
  std::shared_ptr<const PageSample> last_, next_;
};

}  // namespace mprofiler::analyzer
