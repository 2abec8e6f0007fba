// Line plots of characters. Values are by column, and an empty one leaves a gap.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analysis/timeline/lane.h"

namespace mprofiler::analyzer {

struct PlotStyle {
  size_t columns = 80, rows = 6;
  bool is_ascii = false;
};

struct PlotValues {
  std::vector<std::optional<double>> columns;
  double lowest = 0, highest = 0;
  double floor = 0;  // of the scale: 0, unless that would flatten the line
  bool has_data = false;

  PlotValues(const Lane& lane, TimeSpan span, size_t count);
};

// The top row first. Columns in `marked` get a dotted line.
std::vector<std::string> draw_line(const PlotValues& values, const PlotStyle& style, const std::vector<bool>& marked);
std::string draw_sparkline(const PlotValues& values, const PlotStyle& style);

struct TimeAxis {
  std::string line, labels;
};
TimeAxis draw_time_axis(TimeSpan span, const PlotStyle& style);
size_t column_of(double time, TimeSpan span, size_t columns);

}  // namespace mprofiler::analyzer
