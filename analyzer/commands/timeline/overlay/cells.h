// What one cell of a table says.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mprofiler::analyzer {

std::string lower_case(std::string_view text);

// "ms", "sec", "µs", "minutes"...
std::optional<double> nanoseconds_in(std::string_view unit);

// Empty, "NA", "null", "#N/A", a dash...
bool is_missing_cell(std::string_view cell);

// A number whose '.' and ',' are yet to be told apart.
struct NumberCell {
  std::string digits;  // with its sign, separators and exponent, but no spaces
  std::string unit;    // what follows it

  // The decimal separator, if the number itself shows it.
  std::optional<char> decimal() const;
  // Whether it is like 1,234 or 1.234.
  bool is_ambiguous() const;
  // Empty if it does not fit this separator.
  std::optional<long double> value(char decimal) const;
};

std::optional<NumberCell> parse_number_cell(std::string_view cell);

// A date, a time of day, or both.
struct ClockCell {
  std::optional<int64_t> day;          // since 1970
  std::optional<long double> seconds;  // since midnight
  std::optional<int> zone;             // seconds east of UTC
};

// Of 01/02/2026 and 02/01/2026, it takes the one nearer to `near_day`.
std::optional<ClockCell> parse_clock_cell(std::string_view cell, int64_t near_day);

}  // namespace mprofiler::analyzer
