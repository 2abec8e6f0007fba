// Keeps periodic samples within their share of a core. Times are nanoseconds.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mprofiler::tracer {

class SamplingBudget {
 public:
  bool allows(uint64_t now) const { return now >= paid_off_; }
  // For a sample that began at `start`, and took `cost` of the processor's time.
  void charge(uint64_t start, uint64_t cost) {
    paid_off_ = std::max(paid_off_, start - std::min(start, kLongestCredit)) + cost * kTimePerCost;
  }

 private:
  // This is 4%, which leaves room for compressing the samples.
  static constexpr uint64_t kTimePerCost = 25;
  // Time that was not used counts for this long, so that one slow sample does not hide the next peak.
  static constexpr uint64_t kLongestCredit = 1'000'000'000;

  uint64_t paid_off_ = 0;
};

}  // namespace mprofiler::tracer
