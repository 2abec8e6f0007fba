#include "analyzer/commands/timeline/overlay/data_table.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "logformat/support/error.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using Content = DataTable::Content;

Content content_of(const std::string& cell) {
  if (parse_number_cell(cell)) return Content::numbers;
  const std::optional<ClockCell> clock = parse_clock_cell(cell, 0);
  if (!clock) return Content::other;
  return !clock->day ? Content::times : clock->seconds ? Content::dates_and_times : Content::dates;
}

// The unit that a cell's own unit belongs to, and its size in that.
std::pair<std::string, long double> base_unit(const std::string& unit) {
  if (const auto size = nanoseconds_in(unit)) return {"ns", *size};
  try {
    if (unit.ends_with('B')) return {"bytes", parse_size('1' + unit)};
  } catch (const Error&) {
    return {unit, 1};
  }
  return {unit, 1};
}

bool is_row_of_units(const TextRow& row) {
  return std::ranges::all_of(row.cells, [](const std::string& cell) {
    if (cell.size() > 2 && (cell.front() == '(' || cell.front() == '[')) return true;
    return cell.size() <= 1 || nanoseconds_in(cell) || cell.ends_with('B') || cell.ends_with("/s");
  });
}

}  // namespace

DataTable::DataTable(DelimitedText text, std::optional<char> decimal)
    : delimiter_(text.delimiter), given_decimal_(decimal) {
  classify_columns(text.rows);
  // A title can hold a number and a date too, but what follows it is no data.
  auto first = text.rows.begin();
  const auto starts_data = [&](auto row) {
    return is_data(*row) && (row + 1 == text.rows.end() || row[1].is_comment || count_data_cells(row[1]) > 0);
  };
  while (first != text.rows.end() && !starts_data(first)) ++first;
  if (first == text.rows.end()) throw Error("it has no rows with a time and a number");
  while (first != text.rows.begin() &&
         is_damaged_data(first[-1], first - 1 == text.rows.begin() ? nullptr : &first[-2]))
    --first;
  std::vector<TextRow> above(text.rows.begin(), first);
  for (; first != text.rows.end(); ++first) {
    if (!first->is_comment) rows_.push_back(std::move(*first));
  }
  name_columns(std::move(above));

  shown_decimals_.resize(width());
  for (size_t column = 0; column < width(); ++column) {
    for (size_t row = 0; contents_[column] == Content::numbers && row < rows_.size() && !shown_decimals_[column];
         ++row) {
      if (const auto number = parse_number_cell(rows_[row].at(column))) shown_decimals_[column] = number->decimal();
    }
  }
}

void DataTable::classify_columns(const std::vector<TextRow>& rows) {
  constexpr size_t kMostColumns = 1000, kRowsToJudge = 2000;
  std::vector<std::array<size_t, 5>> counts;
  for (size_t index = 0; index < rows.size(); index += rows.size() / kRowsToJudge + 1) {
    const TextRow& row = rows[index];
    if (count_data_cells(row) < 2) continue;
    if (row.cells.size() > kMostColumns)
      throw Error(fmt::format("line {} has over {} columns", row.line, kMostColumns));
    counts.resize(std::max(counts.size(), row.cells.size()));
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (!is_missing_cell(row.cells[column])) ++counts[column][static_cast<size_t>(content_of(row.cells[column]))];
    }
  }
  for (const auto& count : counts)
    contents_.push_back(static_cast<Content>(std::ranges::max_element(count) - count.begin()));
}

// A header may name columns by numbers, such as percentiles, but not all of them.
bool DataTable::is_data(const TextRow& row) const {
  size_t fitting = 0;
  for (size_t column = 0; column < contents_.size() && !row.is_comment; ++column) {
    if (contents_[column] == Content::other || is_missing_cell(row.at(column))) continue;
    const bool fits = content_of(row.at(column)) != Content::other;
    if (!fits && fitting == 0) return false;
    fitting += fits ? 1 : 0;
  }
  return fitting >= 2;
}

// A first row with a bad cell: it starts like data, or has some and stands below what can be the header.
bool DataTable::is_damaged_data(const TextRow& row, const TextRow* above) const {
  const auto typed = std::ranges::find_if(contents_, [](Content content) { return content != Content::other; });
  if (count_data_cells(row) == 0 || typed == contents_.end()) return false;
  return content_of(row.at(typed - contents_.begin())) == *typed ||
         (above != nullptr && !above->is_comment && above->cells.size() == contents_.size());
}

bool DataTable::has_only_whole_numbers() const {
  return std::ranges::none_of(rows_, [](const TextRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      return cell.find_first_of(".,") != std::string::npos && parse_number_cell(cell);
    });
  });
}

void DataTable::name_columns(std::vector<TextRow> above) {
  const auto is_no_header = [&](const TextRow& row) {
    const auto is_rule = [](const std::string& cell) { return cell.find_first_not_of("-=:+") == std::string::npos; };
    const auto is_value = [](const std::string& cell) {
      return is_missing_cell(cell) || content_of(cell) != Content::other;
    };
    return row.cells.size() < 2 || std::ranges::all_of(row.cells, is_rule) ||
           std::ranges::all_of(row.cells, is_value) || (row.is_comment && row.cells.size() != contents_.size());
  };
  std::erase_if(above, is_no_header);
  if (std::ranges::any_of(above, [](const TextRow& row) { return !row.is_comment; })) {
    std::erase_if(above, [](const TextRow& row) { return row.is_comment; });
  }
  TextRow header = above.empty() ? TextRow() : above.back(), units;
  if (above.size() >= 2 && is_row_of_units(header)) units = std::exchange(header, above[above.size() - 2]);
  if (delimiter_ == ',' && !header.cells.empty() && header.cells.size() < contents_.size() &&
      has_only_whole_numbers()) {
    throw Error(
        fmt::format("line {} names {} columns, but rows have {}; if the commas are decimal commas, put ; between cells",
                    header.line, header.cells.size(), contents_.size()));
  }
  std::set<std::string> taken;
  for (size_t column = 0; column < contents_.size(); ++column) {
    std::string name = header.at(column);
    const std::string unit = units.at(column);
    if (!unit.empty()) name += unit[0] == '(' || unit[0] == '[' ? fmt::format(" {}", unit) : fmt::format(" ({})", unit);
    if (name.empty() || !taken.insert(name).second)
      name += fmt::format("{}column {}", name.empty() ? "" : ", ", column + 1);
    names_.push_back(std::move(name));
  }
}

size_t DataTable::find_column(const std::string& name) const {
  for (size_t column = 0; column < width(); ++column) {
    if (absl::EqualsIgnoreCase(names_[column], name)) return column;
  }
  for (size_t column = 0; column < width(); ++column) {
    if (name == std::to_string(column + 1)) return column;
  }
  throw Error(fmt::format("it has no column '{}', only {}", name, absl::StrJoin(names_, ", ")));
}

// The column's own numbers decide, then those of the others, then the custom that goes with the delimiter.
char DataTable::decimal_of(size_t column) const {
  if (const auto decimal = given_decimal_ ? given_decimal_ : shown_decimals_[column]) return *decimal;
  const auto is_shown = [&](char decimal) { return std::ranges::count(shown_decimals_, decimal) > 0; };
  const TextRow* ambiguous = nullptr;
  bool has_whole_numbers = false, has_comma = false;
  for (const TextRow& row : rows_) {
    const std::optional<NumberCell> number = parse_number_cell(row.at(column));
    if (!number) continue;
    if (number->is_ambiguous() && ambiguous == nullptr) ambiguous = &row;
    has_whole_numbers |= !number->is_ambiguous();
    has_comma |= absl::StrContains(row.at(column), ',');
  }
  if (ambiguous == nullptr) return '.';
  if (is_shown('.') != is_shown(',')) return is_shown('.') ? '.' : ',';
  if (delimiter_ == ';' ? !has_whole_numbers : !has_comma) return has_comma ? ',' : '.';
  throw Error(fmt::format("line {}: '{}' can be read in two ways; give the decimal separator with --decimal",
                          ambiguous->line, ambiguous->at(column)));
}

NumberColumn DataTable::numbers(size_t column) const {
  const char decimal = decimal_of(column);
  NumberColumn result;
  const TextRow* first = nullptr;
  for (const TextRow& row : rows_) {
    std::optional<long double>& value = result.values.emplace_back();
    const std::optional<NumberCell> number = parse_number_cell(row.at(column));
    if (!number) continue;
    value = decimal == '.' ? number->with_point : number->with_comma;
    if (!value) {
      throw Error(
          fmt::format("line {}: '{}' does not have the decimal separator '{}'", row.line, row.at(column), decimal));
    }
    const auto [unit, size] = base_unit(number->unit);
    *value *= size;
    if (*value == 0) continue;
    if (first != nullptr && unit != result.unit) {
      throw Error(fmt::format("line {}: '{}' has a different kind of unit from '{}' in line {}", row.line,
                              row.at(column), first->at(column), first->line));
    }
    if (first == nullptr) std::tie(first, result.unit) = std::pair(&row, unit);
  }
  return result;
}

}  // namespace mprofiler::analyzer
