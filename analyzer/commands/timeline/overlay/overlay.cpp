#include "analyzer/commands/timeline/overlay/overlay.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyzer/commands/timeline/overlay/row_times.h"
#include "logformat/support/error.h"
#include "logformat/support/file.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// Counts what is left out, and names the first.
class Omissions {
 public:
  void add(const TextRow& row, size_t column) {
    constexpr size_t kShown = 40;
    if (count_++ == 0) first_ = fmt::format("line {}: '{}'", row.line, row.at(column).substr(0, kShown));
  }
  void report(const std::string& what, std::vector<std::string>& remarks) const {
    if (count_ > 0)
      remarks.push_back(fmt::format("left out {} {}; the first is {}", format_count(count_), what, first_));
  }

 private:
  size_t count_ = 0;
  std::string first_;
};

// Data frames write the number of each row.
bool counts_rows(const Lane& lane, const std::string& name) {
  const auto is_no_step = [](const LanePoint& one, const LanePoint& next) { return next.value != one.value + 1; };
  return (name == "column 1" || name == "#") &&
         std::ranges::adjacent_find(lane.points, is_no_step) == lane.points.end();
}

Lane lane_of_column(const DataTable& table, size_t column, const RowTimes& times, std::vector<std::string>& remarks) {
  const NumberColumn numbers = table.numbers(column);
  Lane lane{printable(table.name(column)), "overlay", printable(numbers.unit), 0, Lane::Shape::scattered};
  Omissions omitted;
  for (size_t row = 0; row < table.rows().size(); ++row) {
    const auto time = times.times[row];
    const auto value = numbers.values[row];
    if (time && value) lane.points.push_back({*time, static_cast<double>(*value)});
    if (time && !value && !is_missing_cell(table.rows()[row].at(column))) omitted.add(table.rows()[row], column);
  }
  omitted.report(fmt::format("of the cells of '{}', which are not numbers", lane.name), remarks);
  std::ranges::stable_sort(lane.points, {}, &LanePoint::time);
  return lane;
}

}  // namespace

Overlay read_overlay(std::string_view bytes, const OverlayOptions& options) {
  const DataTable table(split_delimited(bytes), options.decimal);
  const RowTimes times = find_row_times(table, options);
  Omissions omitted;
  size_t rows = 0, inside = 0;
  for (size_t row = 0; row < table.rows().size(); ++row) {
    const auto time = times.times[row];
    if (!time) omitted.add(table.rows()[row], times.columns.back());
    rows += time ? 1 : 0;
    inside += time >= 0.0 && time <= static_cast<double>(options.recording.duration) ? 1 : 0;
  }
  Overlay overlay;
  overlay.remarks.push_back(
      fmt::format("{} rows{}; the time is '{}', read as {}", format_count(rows),
                  inside < rows ? fmt::format(", {} within the recording", format_count(inside)) : "",
                  table.name(times.columns.back()), times.reading));
  omitted.report("of the rows, which have no time", overlay.remarks);

  for (const std::string& name : options.columns) {
    overlay.lanes.push_back(lane_of_column(table, table.find_column(name), times, overlay.remarks));
    if (overlay.lanes.back().points.empty()) throw Error(fmt::format("column '{}' holds no numbers", name));
  }
  for (size_t column = 0; column < table.width() && options.columns.empty(); ++column) {
    if (table.content(column) != DataTable::Content::numbers || column == times.columns.back()) continue;
    Lane lane = lane_of_column(table, column, times, overlay.remarks);
    if (!lane.points.empty() && !counts_rows(lane, table.name(column))) overlay.lanes.push_back(std::move(lane));
  }
  if (overlay.lanes.empty()) throw Error("it has no column of numbers besides the time");
  return overlay;
}

Overlay read_overlay_file(const std::string& path, const OverlayOptions& options) {
  const std::optional<std::string> bytes = read_file(path == "-" ? "/dev/stdin" : path);
  if (!bytes) throw_errno("cannot read " + printable(path));
  try {
    return read_overlay(*bytes, options);
  } catch (const Error& error) {
    throw Error(printable(fmt::format("{}: {}", path, error.what())));
  }
}

}  // namespace mprofiler::analyzer
