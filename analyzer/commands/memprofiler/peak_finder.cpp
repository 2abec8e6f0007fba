#include "analyzer/commands/memprofiler/peak_finder.h"

#include <algorithm>

namespace mprofiler::analyzer {

void PeakFinder::add(uint32_t score, uint64_t fragments, uint64_t heap_bytes) {
  const Sample sample{count_++, score, fragments, heap_bytes};
  if (candidate_ && sample.index - candidate_->index > window_) {
    peaks_.push_back(*candidate_);
    candidate_.reset();
  }
  if (!descending_.empty() && sample.index - descending_.front().index > window_) descending_.pop_front();
  if (descending_.empty() || score > descending_.front().score) candidate_ = sample;
  while (!descending_.empty() && descending_.back().score <= score) descending_.pop_back();
  descending_.push_back(sample);
}

std::vector<PeakFinder::Sample> PeakFinder::peaks() const {
  std::vector<Sample> peaks = peaks_;
  if (candidate_) peaks.push_back(*candidate_);
  if (peaks.empty() || (count_ - 1) / 2 >= window_) return peaks;
  return {*std::ranges::max_element(peaks, {}, &Sample::score)};
}

}  // namespace mprofiler::analyzer
