#include <algorithm>
#include <cmath>

#include "analyzer/analysis/timeline/timeline.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kMostStretches = 100;

using ValuePairs = std::vector<std::pair<double, double>>;

// Empty if either side is constant, apart from rounding.
std::optional<double> pearson(const ValuePairs& pairs, std::pair<double, double> magnitudes) {
  if (pairs.size() < kFewestStretches) return std::nullopt;
  const auto count = static_cast<double>(pairs.size());
  double mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
  for (const auto& [x, y] : pairs) {
    mean_x += x / count;
    mean_y += y / count;
  }
  for (const auto& [x, y] : pairs) {
    xx += (x - mean_x) * (x - mean_x);
    yy += (y - mean_y) * (y - mean_y);
    xy += (x - mean_x) * (y - mean_y);
  }
  constexpr double kRounding = 1e-10;
  if (std::sqrt(xx) <= magnitudes.first * kRounding || std::sqrt(yy) <= magnitudes.second * kRounding) return {};
  const double r = xy / std::sqrt(xx) / std::sqrt(yy);
  return std::isfinite(r) ? std::optional(std::clamp(r, -1.0, 1.0)) : std::nullopt;
}

// Where points are evenly spaced and few, each gets a stretch with it in the middle.
std::vector<TimeSpan> stretches_of(const Lane& lane, TimeSpan span) {
  std::vector<double> times;
  for (const LanePoint& point : lane.points) {
    const bool is_inside = point.time >= span.from && point.time <= span.to;
    if (is_inside && (times.empty() || times.back() != point.time)) times.push_back(point.time);
  }
  if (times.size() < 2) return {};
  const size_t count = std::min(times.size(), kMostStretches);
  const double margin = (times.back() - times.front()) / static_cast<double>(times.size() - 1) / 2;
  std::vector<TimeSpan> stretches;
  for (size_t index = 0; index < count; ++index) {
    const TimeSpan part = TimeSpan{times.front() - margin, times.back() + margin}.part(index, count);
    stretches.push_back({std::max(part.from, span.from), std::min(part.to, span.to + 1)});
  }
  return stretches;
}

}  // namespace

Ranking rank_by_correlation(const Timeline& timeline, size_t lane) {
  Ranking ranking{lane};
  std::vector<std::pair<TimeSpan, double>> own;
  for (const TimeSpan stretch : stretches_of(timeline.lanes[lane], timeline.span)) {
    if (const auto mean = timeline.lanes[lane].mean_in(stretch)) own.emplace_back(stretch, *mean);
  }
  for (size_t other = 0; other < timeline.lanes.size(); ++other) {
    if (other == lane || timeline.lanes[other].shape == Lane::Shape::scattered) continue;
    ValuePairs values, changes;
    std::pair<double, double> magnitudes;
    for (const auto& [stretch, x] : own) {
      const std::optional<double> y = timeline.lanes[other].mean_in(stretch);
      if (!y) continue;
      if (!values.empty()) changes.emplace_back(x - values.back().first, *y - values.back().second);
      values.emplace_back(x, *y);
      magnitudes = {std::max(magnitudes.first, std::abs(x)), std::max(magnitudes.second, std::abs(*y))};
    }
    if (const auto r = pearson(values, magnitudes)) {
      ranking.correlations.push_back({other, *r, pearson(changes, magnitudes), values.size()});
    }
  }
  std::ranges::stable_sort(ranking.correlations, {}, [](const Correlation& one) { return -std::abs(one.of_values); });
  ranking.stretches = own.size();
  return ranking;
}

}  // namespace mprofiler::analyzer
