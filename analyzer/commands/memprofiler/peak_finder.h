// Finds the samples whose score is above the W before and not below the W after, in memory that follows W.
// At the ends the windows are as long as there are samples. With fewer than 2W+1 samples it gives the first largest.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace mprofiler::analyzer {

class PeakFinder {
 public:
  struct Sample {
    uint64_t index = 0;
    uint32_t score = 0;
    uint64_t fragments = 0, heap_bytes = 0;  // carried along, to estimate the size of its layout
  };

  explicit PeakFinder(uint64_t window) : window_(window) {}

  void add(uint32_t score, uint64_t fragments = 0, uint64_t heap_bytes = 0);
  // Ascending.
  std::vector<Sample> peaks() const;

 private:
  uint64_t window_, count_ = 0;
  std::deque<Sample> descending_;  // the samples of the last window that no later one has passed
  // Two samples within a window of each other cannot both be peaks, so one at most awaits its later window.
  std::optional<Sample> candidate_;
  std::vector<Sample> peaks_;
};

}  // namespace mprofiler::analyzer
