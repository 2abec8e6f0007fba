#include "analyzer/commands/timeline/plot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace mprofiler::analyzer {
namespace {

struct Glyphs {
  const char *flat, *upright, *rise_foot, *rise_head, *fall_head, *fall_foot, *mark, *tick;
  const char* bars[8];
};

const Glyphs& glyphs_of(const PlotStyle& style) {
  static constexpr Glyphs kUnicode{"─", "│", "╯", "╭", "╮", "╰", "┊", "┬", {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
  static constexpr Glyphs kAscii{"-", "|", "'", ".", ".", "'", ":", "+", {"_", ".", ":", "-", "=", "+", "*", "#"}};
  return style.is_ascii ? kAscii : kUnicode;
}

size_t level_of(double value, const PlotValues& values, size_t levels) {
  const double share = (value - values.floor) / (values.highest - values.floor);
  return share > 0 ? std::lround(std::min(share, 1.0) * static_cast<double>(levels - 1)) : 0;
}

// 1, 2 or 5 times a power of ten.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

}  // namespace

PlotValues::PlotValues(const Lane& lane, TimeSpan span, size_t count) {
  for (size_t column = 0; column < count; ++column) {
    std::optional<double> value = lane.peak_in(span.part(column, count));
    if (value && !std::isfinite(*value)) value.reset();
    columns.push_back(value);
    if (!value) continue;
    lowest = has_data ? std::min(lowest, *value) : *value;
    highest = has_data ? std::max(highest, *value) : *value;
    has_data = true;
  }
  floor = lowest < 0 || (lowest > highest / 2 && lowest < highest) ? lowest : 0;
}

std::vector<std::string> draw_line(const PlotValues& values, const PlotStyle& style, const std::vector<bool>& marked) {
  const Glyphs& glyphs = glyphs_of(style);
  std::vector<std::string> rows(style.rows);
  for (size_t column = 0; column < values.columns.size(); ++column) {
    std::vector<const char*> cells(style.rows, marked[column] ? glyphs.mark : " ");
    if (const std::optional<double> value = values.columns[column]) {
      const size_t level = level_of(*value, values, style.rows);
      const size_t before = level_of(values.columns[column > 0 ? column - 1 : 0].value_or(*value), values, style.rows);
      for (size_t row = std::min(level, before); row < std::max(level, before); ++row) cells[row] = glyphs.upright;
      cells[before] = level > before ? glyphs.rise_foot : glyphs.fall_head;
      cells[level] = level == before ? glyphs.flat : level > before ? glyphs.rise_head : glyphs.fall_foot;
    }
    for (size_t row = 0; row < style.rows; ++row) rows[row] += cells[style.rows - 1 - row];
  }
  return rows;
}

std::string draw_sparkline(const PlotValues& values, const PlotStyle& style) {
  const Glyphs& glyphs = glyphs_of(style);
  std::string line;
  for (const std::optional<double>& value : values.columns) {
    line += value ? glyphs.bars[level_of(*value, values, std::size(glyphs.bars))] : " ";
  }
  return line;
}

size_t column_of(double time, TimeSpan span, size_t columns) {
  const double place = (time - span.from) / span.length() * static_cast<double>(columns);
  return place > 0 ? static_cast<size_t>(std::min(place, static_cast<double>(columns - 1))) : 0;
}

TimeAxis draw_time_axis(TimeSpan span, const PlotStyle& style) {
  constexpr double kColumnsPerTick = 10;
  const double step = round_step(std::max(1.0, span.length() * kColumnsPerTick / static_cast<double>(style.columns)));
  const auto [unit, size] = span.to >= 1e9 ? std::pair("s", 1e9) : std::pair("ms", 1e6);
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step / size) - 1e-9)));
  std::vector<bool> ticks(style.columns);
  TimeAxis axis;
  for (size_t tick = 0; tick < style.columns; ++tick) {
    const double time = (std::ceil(span.from / step) + static_cast<double>(tick)) * step;
    if (time > span.to) break;
    const size_t column = column_of(time, span, style.columns);
    const std::string label = fmt::format("{:.{}f}{} ", time / size, decimals, unit);
    ticks[column] = true;
    if (column < axis.labels.size() || column + label.size() > style.columns + 1) continue;
    axis.labels.resize(column, ' ');
    axis.labels += label;
  }
  for (const bool is_tick : ticks) axis.line += is_tick ? glyphs_of(style).tick : glyphs_of(style).flat;
  return axis;
}

}  // namespace mprofiler::analyzer
