// One number over time, whether from the heap, a counter, a probe or a file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mprofiler::analyzer {

// Nanoseconds since the recording began. A file's rows can lie before that.
struct TimeSpan {
  double from = 0, to = 0;

  double length() const { return to - from; }
  TimeSpan part(size_t index, size_t parts) const {
    const double step = length() / static_cast<double>(parts);
    return {from + step * static_cast<double>(index), from + step * static_cast<double>(index + 1)};
  }
};

struct LanePoint {
  double time = 0, value = 0;
};

struct Lane {
  enum class Shape {
    sampled,     // a level that was read now and then
    held,        // a level that keeps each value until the next
    cumulative,  // a running total, which is shown as its rate
    scattered,   // each point stands alone, as the latency of a request does
  };
  enum class Accuracy { exact, from_sampled_allocations, between_residency_samples, no_layout };

  std::string name, source, unit;
  uint32_t pid = 0;
  Shape shape = Shape::sampled;
  std::string unavailable, note;  // as a probe recorded them
  std::vector<LanePoint> points;  // ascending
  Accuracy accuracy = Accuracy::exact;
  bool includes_other_processes = false;

  // "memory.resident_size", "page-faults", "queue[1234]".
  std::string label() const;
  // The mean in `span`, for a running total per second. Empty where the lane has no data.
  std::optional<double> mean_in(TimeSpan span) const;
  // For one column of a plot: the same, but of a level the highest value, so that no peak hides.
  std::optional<double> peak_in(TimeSpan span) const;
  // By how much a running total grew.
  double growth_in(TimeSpan span) const;
};

// Collects points in any order, in bounded memory. Beyond a few per slot of `span`, it keeps the first, last, lowest
// and highest of each slot.
class PointCollector {
 public:
  PointCollector(TimeSpan span, size_t slots) : span_(span), slots_(slots) {}

  void add(LanePoint point);
  // Those in the span, and the nearest on each side.
  std::vector<LanePoint> finish();

 private:
  void sort_and_trim();
  void thin();

  TimeSpan span_;
  size_t slots_;
  std::vector<LanePoint> points_;
};

}  // namespace mprofiler::analyzer
