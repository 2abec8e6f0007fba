#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "analyzer/commands/timeline/overlay/cells.h"

namespace mprofiler::analyzer {
namespace {

bool is_figure(char letter) { return letter >= '0' && letter <= '9'; }

size_t figures_at(std::string_view text, size_t at) {
  size_t count = 0;
  while (at + count < text.size() && is_figure(text[at + count])) ++count;
  return count;
}

// Whether the separator at `at` could stand between thousands. India groups the higher digits by two.
bool could_group(std::string_view digits, size_t at) {
  const size_t first = digits.find_first_not_of("+-"), after = figures_at(digits, at + 1);
  const bool is_followed = digits.find(digits[at], at + 1) != std::string_view::npos;
  const size_t leading = figures_at(digits, first);
  return (after == 3 || (after == 2 && is_followed && digits[at] == ',')) && leading >= 1 && leading <= 3 &&
         digits[first] != '0' && digits.find_first_of("eE") == std::string_view::npos;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::optional<double> nanoseconds_in(std::string_view unit) {
  static constexpr std::pair<std::string_view, double> kUnits[] = {
      {" ns nsec nsecs nanos nanoseconds ", 1},     {" us µs μs usec usecs micros microseconds ", 1e3},
      {" ms msec msecs millis milliseconds ", 1e6}, {" s sec secs second seconds ", 1e9},
      {" min mins minute minutes ", 60e9},          {" h hour hours ", 3600e9}};
  if (unit.empty() || unit.find(' ') != std::string_view::npos) return std::nullopt;
  for (const auto& [names, size] : kUnits) {
    if (names.find(' ' + lower_case(unit) + ' ') != std::string_view::npos) return size;
  }
  return std::nullopt;
}

bool is_missing_cell(std::string_view cell) {
  constexpr std::string_view kWords[] = {"",   "-",   "--",  "–",    "—",    "?",    ".",
                                         "na", "n/a", "nan", "-nan", "null", "none", "nil"};
  return std::ranges::find(kWords, lower_case(cell)) != std::end(kWords) ||
         (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?') || cell == "#N/A"));
}

std::optional<NumberCell> parse_number_cell(std::string_view cell) {
  NumberCell number;
  const auto take = [&](std::string_view prefix) {
    const bool has_prefix = cell.starts_with(prefix);
    if (has_prefix) cell.remove_prefix(prefix.size());
    return has_prefix;
  };
  // Spreadsheets write an apostrophe before a number that is kept as text, and accountants a negative in brackets.
  take("'");
  if (cell.size() > 2 && cell.ends_with(')') && take("(")) {
    cell.remove_suffix(1);
    number.digits = "-";
  } else if (take("-") || take("−")) {
    number.digits = "-";
  } else {
    take("+");
  }
  bool has_figure = false;
  while (!cell.empty()) {
    const bool is_separator = (cell[0] == '.' || cell[0] == ',') && (figures_at(cell, 1) > 0 || cell == ".");
    if (is_figure(cell[0]) || is_separator) {
      has_figure |= is_figure(cell[0]);
      number.digits += cell[0];
    } else if (!has_figure || (cell[0] != ' ' && cell[0] != '\'' && cell[0] != '_') || figures_at(cell, 1) != 3) {
      break;
    }
    cell.remove_prefix(1);
  }
  if (cell.size() > 1 && (cell[0] == 'e' || cell[0] == 'E')) {
    const size_t sign = cell[1] == '+' || cell[1] == '-' ? 1 : 0, exponent = figures_at(cell, 1 + sign);
    if (exponent > 0) number.digits += cell.substr(0, 1 + sign + exponent);
    if (exponent > 0) cell.remove_prefix(1 + sign + exponent);
  }
  take(" ");
  constexpr size_t kLongestUnit = 12;
  number.unit = cell;
  if (!has_figure || cell.size() > kLongestUnit ||
      cell.find_first_of("0123456789 ,;:|\t.-") != std::string_view::npos) {
    return std::nullopt;
  }
  return number.value('.') || number.value(',') ? std::optional(number) : std::nullopt;
}

std::optional<long double> NumberCell::value(char decimal) const {
  std::string plain;
  for (size_t at = 0; at < digits.size(); ++at) {
    const bool is_separator = digits[at] == '.' || digits[at] == ',';
    if (is_separator && plain.find('.') != std::string::npos) return std::nullopt;
    if (is_separator && digits[at] != decimal && !could_group(digits, at)) return std::nullopt;
    if (!is_separator || digits[at] == decimal) plain += is_separator ? '.' : digits[at];
  }
  const long double number = std::strtold(plain.c_str(), nullptr);
  return std::abs(number) < 1e150L ? std::optional(number) : std::nullopt;
}

std::optional<char> NumberCell::decimal() const {
  if (digits.find_first_of(".,") == std::string::npos) return std::nullopt;
  const bool fits_point = value('.').has_value(), fits_comma = value(',').has_value();
  return fits_point == fits_comma ? std::nullopt : std::optional(fits_point ? '.' : ',');
}

bool NumberCell::is_ambiguous() const { return digits.find_first_of(".,") != std::string::npos && !decimal(); }

}  // namespace mprofiler::analyzer
