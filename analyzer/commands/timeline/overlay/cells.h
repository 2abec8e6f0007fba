// What one cell of a table says.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mprofiler::analyzer {

// "ms", "sec", "µs", "minutes"...
std::optional<double> nanoseconds_in(const std::string& unit);

// Empty, "NA", "null", "#N/A", a dash...
bool is_missing_cell(const std::string& cell);

// A number read with each decimal separator that it fits: 1,234 fits both, and 1,5 only the comma.
struct NumberCell {
  std::optional<long double> with_point, with_comma;
  std::string unit;  // what follows it

  // The decimal separator, if the number itself shows it.
  std::optional<char> decimal() const {
    return with_point && with_comma ? std::nullopt : std::optional(with_point ? '.' : ',');
  }
  bool is_ambiguous() const { return !decimal() && with_point != with_comma; }
};

std::optional<NumberCell> parse_number_cell(const std::string& cell);

// A date, a time of day, or both.
struct ClockCell {
  std::optional<int64_t> day;          // since 1970
  std::optional<long double> seconds;  // since midnight
  std::optional<int> zone;             // seconds east of UTC
};

// Of 01/02/2026 and 02/01/2026, it takes the one nearer to `near_day`.
std::optional<ClockCell> parse_clock_cell(const std::string& cell, int64_t near_day);

}  // namespace mprofiler::analyzer
