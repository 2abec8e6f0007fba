#include "analyzer/render/report/typical_points.h"

#include <numeric>
#include <set>

namespace mprofiler::analyzer {
namespace {

// As shares of the largest value. A lesser peak hardly shows in the timeline. Heaps of one size still differ in their
// blocks, so a long level stretch gets some points too.
constexpr double kLeastProminence = 0.05, kLeastUnlikeness = 0.02;

std::array<double, 4> figures_of(const HistoryPoint& point) {
  return {static_cast<double>(point.live_bytes), static_cast<double>(point.ledger.rss_anon),
          static_cast<double>(point.ledger.live), static_cast<double>(point.ledger.waste())};
}

// As `unlikeness` in page/data/history.ts.
double unlikeness(const HistoryPoint& one, const HistoryPoint& other) {
  const auto ones = figures_of(one), others = figures_of(other);
  return std::inner_product(ones.begin(), ones.end(), others.begin(), 0.0, std::plus(),
                            [](double first, double second) { return std::abs(first - second); });
}

// How far the values fall on both sides of one before they are higher. Of equal tops, the last has the height.
double prominence_at(const std::vector<double>& values, size_t top) {
  double left = values[top], right = values[top];
  for (size_t at = top; at > 0 && values[at - 1] <= values[top]; --at) left = std::min(left, values[at - 1]);
  for (size_t at = top + 1; at < values.size() && values[at] < values[top]; ++at) right = std::min(right, values[at]);
  return values[top] - std::max(left, right);
}

// The most prominent first.
std::vector<size_t> local_peaks(const std::vector<HistoryPoint>& points) {
  std::vector<std::pair<double, size_t>> peaks;
  for (const size_t figure : {0, 1}) {
    std::vector<double> values;
    values.reserve(points.size());
    for (const HistoryPoint& point : points) values.push_back(figures_of(point)[figure]);
    const double largest = std::max(std::ranges::max(values), 1.0);
    for (size_t index = 0; index + 1 < values.size(); ++index) {
      if (values[index + 1] >= values[index]) continue;
      const double share = prominence_at(values, index) / largest;
      if (share >= kLeastProminence) peaks.emplace_back(share, index);
    }
  }
  std::ranges::sort(peaks, std::greater());
  std::vector<size_t> indexes;
  indexes.reserve(peaks.size());
  for (const auto& peak : peaks) indexes.push_back(peak.second);
  return indexes;
}

// For each point, how wide it is drawn on the two axes, times its unlikeness to the better held point beside it.
std::vector<double> misfits(const std::vector<HistoryPoint>& points, const std::set<size_t>& held) {
  const auto width = [&](size_t index, uint64_t HistoryPoint::*axis) {
    return static_cast<double>(points[index + 1].*axis - points[index].*axis) /
           static_cast<double>(points.back().*axis - points.front().*axis + 1);
  };
  double largest = 1;
  for (const HistoryPoint& point : points) largest = std::max(largest, std::ranges::max(figures_of(point)));
  std::vector<double> result(points.size());
  for (size_t index = 0; index + 1 < points.size(); ++index) {
    if (held.contains(index)) continue;
    const auto next = held.upper_bound(index);
    double least = 4 * largest;
    if (next != held.end()) least = unlikeness(points[index], points[*next]);
    if (next != held.begin()) least = std::min(least, unlikeness(points[index], points[*std::prev(next)]));
    result[index] = (least / largest + kLeastUnlikeness) *
                    (width(index, &HistoryPoint::time) + width(index, &HistoryPoint::position));
  }
  return result;
}

// The point that halves the misfit of the worst stretch between two held points.
std::optional<size_t> worst_shown(const std::vector<HistoryPoint>& points, const std::set<size_t>& held) {
  std::vector<double> sums = misfits(points, held);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  std::vector<size_t> ends(held.begin(), held.end());
  ends.push_back(points.size() - 1);
  double before = 0, worst = 0, middle = 0;
  for (const size_t end : ends) {
    if (sums[end] - before > worst) std::tie(worst, middle) = std::pair(sums[end] - before, (sums[end] + before) / 2);
    before = sums[end];
  }
  if (worst == 0) return std::nullopt;
  return std::ranges::lower_bound(sums, middle) - sums.begin();
}

}  // namespace

std::vector<size_t> typical_points(const std::vector<HistoryPoint>& points, const std::vector<uint64_t>& held,
                                   size_t most) {
  std::set<size_t> taken;
  for (const uint64_t position : held) {
    const size_t after = std::ranges::upper_bound(points, position, {}, &HistoryPoint::position) - points.begin();
    taken.insert(minus_or_zero(after, 1));
  }
  std::vector<size_t> chosen;
  for (const size_t index : local_peaks(points)) {
    if (chosen.size() < most / 2 && taken.insert(index).second) chosen.push_back(index);
  }
  while (chosen.size() < most) {
    const std::optional<size_t> index = worst_shown(points, taken);
    if (!index || !taken.insert(*index).second) break;
    chosen.push_back(*index);
  }
  return chosen;
}

}  // namespace mprofiler::analyzer
