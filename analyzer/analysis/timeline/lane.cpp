#include "analyzer/analysis/timeline/lane.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace mprofiler::analyzer {
namespace {

using Points = std::vector<LanePoint>;

Points::const_iterator first_after(const Points& points, double time) {
  return std::ranges::upper_bound(points, time, {}, &LanePoint::time);
}

Points::const_iterator first_from(const Points& points, double time) {
  return std::ranges::lower_bound(points, time, {}, &LanePoint::time);
}

double value_at(const Points& points, double time, bool is_held) {
  const auto next = first_after(points, time);
  if (next == points.begin()) return next->value;
  const LanePoint& last = *std::prev(next);
  if (next == points.end() || is_held) return last.value;
  return last.value + (next->value - last.value) * (time - last.time) / (next->time - last.time);
}

std::optional<double> mean_of_points(const Points& points, TimeSpan span) {
  const std::span inside(first_from(points, span.from), first_from(points, span.to));
  double sum = 0;
  for (const LanePoint& point : inside) sum += point.value;
  return inside.empty() ? std::nullopt : std::optional(sum / static_cast<double>(inside.size()));
}

}  // namespace

std::string Lane::label() const {
  const bool stands_alone = source == "perf" || source == "program" || source == "overlay" || source == name;
  const std::string full = stands_alone ? name : name == "value" ? source : source + '.' + name;
  return pid == 0 ? full : full + '[' + std::to_string(pid) + ']';
}

double Lane::growth_in(TimeSpan span) const {
  return points.empty() ? 0 : value_at(points, span.to, false) - value_at(points, span.from, false);
}

std::optional<double> Lane::mean_in(TimeSpan span) const {
  if (points.empty()) return std::nullopt;
  if (shape == Shape::scattered) return mean_of_points(points, span);
  const bool is_held = shape == Shape::held;
  const TimeSpan known{std::max(span.from, points.front().time),
                       is_held ? span.to : std::min(span.to, points.back().time)};
  if (known.length() <= 0) return shape == Shape::cumulative ? std::nullopt : mean_of_points(points, span);
  if (shape == Shape::cumulative) return growth_in(known) / known.length() * 1e9;

  double area = 0;
  LanePoint last{known.from, value_at(points, known.from, is_held)};
  const auto advance = [&](const LanePoint& next) {
    area += (is_held ? last.value : (last.value + next.value) / 2) * (next.time - last.time);
    last = next;
  };
  std::for_each(first_after(points, known.from), first_after(points, known.to), advance);
  advance({known.to, value_at(points, known.to, is_held)});
  return area / known.length();
}

std::optional<double> Lane::peak_in(TimeSpan span) const {
  if (shape == Shape::cumulative || points.empty()) return mean_in(span);
  const std::span inside(first_from(points, span.from), first_after(points, span.to));
  if (!inside.empty()) return std::ranges::max(inside, {}, &LanePoint::value).value;
  if (span.to < points.front().time || (span.from > points.back().time && shape != Shape::held)) return std::nullopt;
  return value_at(points, span.from, true);
}

void PointCollector::add(LanePoint point) {
  if (!std::isfinite(point.value)) return;
  points_.push_back(point);
  if (points_.size() > 8 * slots_ + 16) thin();
}

void PointCollector::sort_and_trim() {
  std::ranges::stable_sort(points_, {}, &LanePoint::time);
  if (const auto after = first_after(points_, span_.to); after != points_.end())
    points_.erase(after + 1, points_.end());
  if (const auto from = first_from(points_, span_.from); from != points_.begin())
    points_.erase(points_.begin(), from - 1);
}

void PointCollector::thin() {
  sort_and_trim();
  const double width = std::max(span_.length() / static_cast<double>(slots_), 1.0);
  const auto slot_of = [&](const LanePoint& point) { return std::floor((point.time - span_.from) / width); };
  Points kept;
  for (auto first = points_.begin(); first != points_.end();) {
    const auto end = std::find_if(first, points_.end(), [&](const auto& at) { return slot_of(at) != slot_of(*first); });
    const auto [lowest, highest] = std::ranges::minmax_element(first, end, {}, &LanePoint::value);
    for (auto at = first; at != end; ++at) {
      if (at == first || at == lowest || at == highest || at + 1 == end) kept.push_back(*at);
    }
    first = end;
  }
  points_ = std::move(kept);
}

std::vector<LanePoint> PointCollector::finish() {
  sort_and_trim();
  return std::move(points_);
}

}  // namespace mprofiler::analyzer
