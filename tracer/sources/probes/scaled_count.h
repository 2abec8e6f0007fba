// A counter that shares its hardware with others runs only part of the time. This scales each stretch between two
// readings by its own share, so the estimate never falls and follows changes of the rate.
#pragma once

#include <cstdint>

namespace mprofiler::tracer {

// As read(2) gives it, with PERF_FORMAT_TOTAL_TIME_ENABLED and PERF_FORMAT_TOTAL_TIME_RUNNING.
struct RawCount {
  uint64_t value = 0, enabled = 0, running = 0;
};

class ScaledCount {
 public:
  void update(const RawCount& raw) {
    enabled_ = raw.enabled;
    // A stretch in which it never ran joins the next one.
    if (raw.running <= last_.running || raw.value < last_.value || raw.enabled < last_.enabled) return;
    const auto enabled = static_cast<double>(raw.enabled - last_.enabled);
    const auto running = static_cast<double>(raw.running - last_.running);
    total_ += static_cast<double>(raw.value - last_.value) * (enabled > running ? enabled / running : 1);
    last_ = raw;
  }

  double total() const { return total_; }
  // For the end, where no next stretch comes: the time since it last ran counts at the mean rate.
  double final_total() const {
    return enabled_ > last_.enabled && last_.enabled > 0
               ? total_ * static_cast<double>(enabled_) / static_cast<double>(last_.enabled)
               : total_;
  }
  uint64_t enabled() const { return enabled_; }
  uint64_t running() const { return last_.running; }

 private:
  RawCount last_;
  uint64_t enabled_ = 0;
  double total_ = 0;
};

}  // namespace mprofiler::tracer
