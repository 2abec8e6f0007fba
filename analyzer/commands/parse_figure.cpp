#include "analyzer/commands/parse_figure.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <charconv>

#include "analyzer/commands/text_file.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

constexpr std::pair<std::string_view, Figure> kFigureAliases[] = {
    {"rss", Figure::rss_anon},          {"rssanon", Figure::rss_anon},
    {"peak_live", Figure::peak},        {"peak_live_bytes", Figure::peak},
    {"unfreed_bytes", Figure::unfreed}, {"allocations", Figure::calls},
    {"allocated_bytes", Figure::bytes}, {"temporary_allocations", Figure::temporary}};

// "1,000,000", "1 000 000", "1'000'000" and "1_000_000" lose their separators. "1,500 MiB" does not: in half the
// world that is one and a half.
std::string without_grouping(std::string_view text) {
  const auto is_digit = [&](size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
  size_t at = 0, commas = 0;
  while (is_digit(at)) ++at;
  if (at == 0 || at > 3 || text[0] == '0') return std::string(text);
  std::string digits(text.substr(0, at));
  for (; is_digit(at + 1) && is_digit(at + 2) && is_digit(at + 3) && !is_digit(at + 4) &&
         std::string_view(",_' ").find(text[at]) != text.npos;
       at += 4) {
    commas += text[at] == ',' ? 1 : 0;
    digits += text.substr(at + 1, 3);
  }
  return commas == 1 && at != text.size() ? std::string(text) : digits.append(text.substr(at));
}

struct NumberWithSuffix {
  double value = 0;
  std::string suffix;  // folded
  bool has_point = false;
};

std::optional<NumberWithSuffix> split_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || !std::isfinite(value) || value < 0) return std::nullopt;
  const std::string_view digits(text.begin(), end);
  return NumberWithSuffix{value, normalized_name({end, text.end()}),
                          digits.find('.') != text.npos && digits.find_first_of("eE") == text.npos};
}

double parse_count(const std::string& text) {
  static constexpr std::pair<std::string_view, double> kFactors[] = {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}};
  const auto number = split_number(text);
  for (const auto& [suffix, factor] : kFactors) {
    if (number && number->suffix == suffix && number->value * factor < 0x1p63)
      return std::round(number->value * factor);
  }
  throw Error(fmt::format("'{}' is not a count; write one like 500, 10k or 1,000,000", text));
}

double parse_ratio(const std::string& text) {
  if (const auto number = split_number(text); number && (number->suffix.empty() || number->suffix == "%")) {
    const double ratio = number->suffix.empty() ? number->value : number->value / 100;
    if (ratio <= 1) return ratio;
  }
  throw Error(fmt::format("'{}' is not a ratio from 0 to 1; write one like 0.3 or 30%", text));
}

}  // namespace

std::optional<Figure> find_figure(std::string_view name) {
  const std::string folded = normalized_name(name);
  for (const Figure figure : all_figures()) {
    if (folded == normalized_name(name_of(figure))) return figure;
  }
  for (const auto& [alias, figure] : kFigureAliases) {
    if (folded == alias) return figure;
  }
  return std::nullopt;
}

Figure parse_figure(std::string_view name, const std::vector<std::string>& other_keys) {
  if (const auto figure = find_figure(name)) return *figure;
  std::vector<std::string> names = other_keys;
  for (const Figure figure : all_figures()) names.emplace_back(name_of(figure));
  const std::string close = suggestion(normalized_name(name), names);
  throw Error(fmt::format("'{}' is not a {}{}", trim(name), other_keys.empty() ? "metric" : "key or metric",
                          close.empty() ? "; use one of " + absl::StrJoin(names, ", ") : close));
}

double parse_value(Unit unit, std::string_view typed) {
  const std::string text = without_grouping(unquoted(typed));
  if (unit == Unit::ratio) return parse_ratio(text);
  if (unit == Unit::time) return static_cast<double>(parse_duration(text));
  if (const auto number = split_number(text); number && number->has_point && number->suffix.empty()) {
    throw Error(fmt::format("'{}' has a decimal point but no unit; write a whole number, or add a unit", text));
  }
  return unit == Unit::bytes ? static_cast<double>(parse_size(text)) : parse_count(text);
}

}  // namespace mprofiler::analyzer
