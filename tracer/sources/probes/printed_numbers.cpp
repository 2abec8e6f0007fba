#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "logformat/support/text.h"
#include "logformat/support/units.h"
#include "tracer/sources/probes/probe_kinds.h"

namespace mprofiler::tracer {
namespace {

std::vector<std::string_view> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += parts.back().size();
  }
  return parts;
}

// "12", "1.5e3", "40%", "3 kB", "2.5ms". A lone "m" could be minutes or mebibytes, and is taken as neither.
std::optional<Reading> read_quantity(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || !std::isfinite(value)) return std::nullopt;
  const std::string unit(trim({end, text.end()}));
  if (unit.empty() || unit == "%") return Reading{{"", unit}, value};
  for (const auto& [base_unit, parse] : {std::pair("bytes", &parse_size), std::pair("ns", &parse_duration)}) {
    try {
      if (unit != "m") return Reading{{"", base_unit}, value * static_cast<double>(parse("1 " + unit))};
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

// Prometheus names its running totals so.
bool add_named(std::vector<Reading>& readings, std::string_view name, std::string_view quantity) {
  std::optional<Reading> reading = read_quantity(quantity);
  if (!reading) return false;
  reading->column.name = trim(name);
  if (trim(name.substr(0, name.find('{'))).ends_with("_total")) reading->column.kind = Column::Kind::total;
  readings.push_back(std::move(*reading));
  return true;
}

void read_line(std::vector<Reading>& readings, std::string_view line) {
  if (add_named(readings, "", line)) return;
  const std::vector<std::string_view> words = split_at(line, " \t");
  if (std::ranges::all_of(words, [](std::string_view word) { return read_quantity(word).has_value(); })) {
    for (const std::string_view word : words) add_named(readings, "", word);
    return;
  }
  if (std::ranges::count(line, '=') > 1 && line.find('{') == std::string_view::npos) {
    for (const std::string_view pair : split_at(line, " \t,;")) {
      const size_t equals = pair.find('=');
      if (equals != std::string_view::npos) add_named(readings, pair.substr(0, equals), pair.substr(equals + 1));
    }
    return;
  }
  for (size_t split = 0; (split = line.find_first_of(":= \t", split + 1)) != std::string_view::npos;) {
    if (add_named(readings, line.substr(0, split), line.substr(split + 1))) return;
  }
  // As `wc -l FILE` and `du` print it.
  if (words.size() == 2) add_named(readings, words[1], words[0]);
}

}  // namespace

std::vector<Reading> parse_printed_numbers(std::string_view text) {
  std::vector<Reading> readings;
  for (const std::string_view line : split_at(text, "\r\n")) {
    if (!trim(line).starts_with('#')) read_line(readings, trim(line));
  }
  // Numbers without a name are "value", "value2" and so on, and a name that repeats is numbered in the same way.
  std::map<std::string, size_t> uses;
  for (Reading& reading : readings) {
    std::string& name = reading.column.name;
    if (name.empty()) name = "value";
    if (const size_t use = ++uses[name]; use > 1) name += std::to_string(use);
  }
  return readings;
}

}  // namespace mprofiler::tracer
