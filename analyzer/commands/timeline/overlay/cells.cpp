#include "analyzer/commands/timeline/overlay/cells.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>

namespace mprofiler::analyzer {
namespace {

constexpr const char* kDigits = "0123456789";

// `text` has neither a sign nor a unit.
std::optional<long double> read_number(absl::string_view text, char decimal) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(decimal, 1));
  const std::vector<std::string> groups = absl::StrSplit(parts.first, absl::ByAnyChar(".,' _"));
  if (groups.size() > 1 && (groups[0].empty() || groups[0].size() > 3 || groups[0][0] == '0')) return std::nullopt;
  for (size_t index = 1; index < groups.size(); ++index) {
    // India groups the higher digits by two.
    const bool is_indian =
        groups[index].size() == 2 && index + 1 < groups.size() && absl::StrContains(parts.first, ',');
    if (groups[index].size() != 3 && !is_indian) return std::nullopt;
  }
  const std::string plain = absl::StrJoin(groups, "") + (absl::StrContains(text, decimal) ? "." : "") + parts.second;
  constexpr long double kLargestToSquare = 1e150L;  // as the correlation does
  long double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  const bool is_whole_text = error == std::errc() && *end == '\0' && plain[0] != '-';
  return is_whole_text && value < kLargestToSquare ? std::optional(value) : std::nullopt;
}

// Seconds since 1970.
std::optional<int64_t> parse_as(const std::string& format, absl::string_view text) {
  absl::Time time;
  return absl::ParseTime(format, text, &time, nullptr) ? std::optional(absl::ToUnixSeconds(time)) : std::nullopt;
}

// Removes "10:04:05.25 pm +01:00" from the start of `text`. Two fields without a date are minutes and seconds.
bool take_time(absl::string_view& text, bool has_date, ClockCell& cell) {
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789:.,"));
  text = absl::StripLeadingAsciiWhitespace(text.substr(digits.size()));
  const bool is_pm = absl::ConsumePrefix(&text, "pm"), has_12_hours = is_pm || absl::ConsumePrefix(&text, "am");
  std::vector<std::string> fields = absl::StrSplit(absl::StrReplaceAll(digits, {{",", "."}}), ':');
  if (fields.size() == 2) fields.insert(has_date || has_12_hours ? fields.end() : fields.begin(), "0");
  // A duration, since the time from the start can pass 59 minutes or 23 hours.
  absl::Duration hours, minutes, seconds;
  if (fields.size() != 3 || !absl::ParseDuration(fields[0] + 'h', &hours) ||
      !absl::ParseDuration(fields[1] + 'm', &minutes) || !absl::ParseDuration(fields[2] + 's', &seconds) ||
      hours > absl::Hours(9999) || minutes > absl::Minutes(9999) || seconds >= absl::Seconds(61)) {
    return false;
  }
  if (has_12_hours) hours = hours % absl::Hours(12) + absl::Hours(is_pm ? 12 : 0);
  cell.seconds = absl::ToDoubleSeconds(hours + minutes + seconds);

  text = absl::StripLeadingAsciiWhitespace(text);
  for (const char* utc : {"z", "utc", "gmt"}) {
    if (absl::ConsumePrefix(&text, utc)) cell.zone = 0;
  }
  if (!absl::StartsWith(text, "+") && !absl::StartsWith(text, "-")) return true;
  std::string offset(text.substr(0, text.find_first_not_of("0123456789:", 1)));
  text.remove_prefix(offset.size());
  if (offset.size() == 2 || offset.find(':') == 2) offset.insert(1, "0");  // as in GMT+1
  const std::optional<int64_t> midnight = parse_as("%Ez", offset);
  if (midnight) cell.zone = -*midnight;
  return midnight.has_value();
}

// Words other than the month, such as a weekday or the name of a zone, are passed over.
std::optional<int64_t> parse_day(const std::string& text, int64_t near_day) {
  std::vector<std::string> fields =
      absl::StrSplit(text, absl::ByAnyChar(" -/.,abcdefghijklmnopqrstuvwxyz"), absl::SkipEmpty());
  for (const absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" -/.,0123456789"), absl::SkipEmpty())) {
    if (parse_as("%b", word.substr(0, 3))) fields.emplace_back(word.substr(0, 3));
  }
  const std::string date = absl::StrJoin(fields, "/");
  std::optional<int64_t> nearest;
  for (const char* format : {"%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%d/%Y/%b",
                             "%Y/%d/%b", "%d/%y/%b", "%y/%d/%b", "%E4Y%m%d"}) {
    const std::optional<int64_t> midnight = parse_as(format, date);
    if (!midnight || *midnight < 0) continue;
    const int64_t day = *midnight / 86400;
    if (!nearest || std::abs(day - near_day) < std::abs(*nearest - near_day)) nearest = day;
  }
  return nearest;
}

}  // namespace

std::optional<double> nanoseconds_in(const std::string& unit) {
  static constexpr std::pair<const char*, double> kUnits[] = {
      {" ns nsec nsecs nanos nanoseconds ", 1},     {" us µs μs usec usecs micros microseconds ", 1e3},
      {" ms msec msecs millis milliseconds ", 1e6}, {" s sec secs second seconds ", 1e9},
      {" min mins minute minutes ", 60e9},          {" h hour hours ", 3600e9}};
  if (unit.empty() || absl::StrContains(unit, ' ')) return std::nullopt;
  for (const auto& [names, size] : kUnits) {
    if (absl::StrContains(names, ' ' + absl::AsciiStrToLower(unit) + ' ')) return size;
  }
  return std::nullopt;
}

bool is_missing_cell(const std::string& cell) {
  constexpr std::string_view kWords[] = {"",   "-",   "--",  "–",    "—",    "?",    ".",
                                         "na", "n/a", "nan", "-nan", "null", "none", "nil"};
  return std::ranges::count(kWords, absl::AsciiStrToLower(cell)) > 0 ||
         (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?') || cell == "#N/A"));
}

std::optional<NumberCell> parse_number_cell(const std::string& cell) {
  constexpr size_t kLongestUnit = 12;
  // Spreadsheets write an apostrophe before a number that is kept as text, and accountants a negative in brackets.
  absl::string_view text = absl::StripPrefix(cell, "'");
  const bool is_negative = absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "−") ||
                           (absl::StartsWith(text, "(") && absl::ConsumeSuffix(&text, ")"));
  absl::ConsumePrefix(&text, is_negative ? "(" : "+");
  const absl::string_view digits = text.substr(0, text.find_last_of(kDigits) + 1);
  const std::string unit(absl::StripPrefix(absl::StripSuffix(text.substr(digits.size()), "."), " "));
  if (unit.size() > kLongestUnit || unit.find_first_of(" ,;:|\t.-") != std::string::npos) return std::nullopt;
  const auto read = [&](char decimal) {
    const std::optional<long double> value = read_number(digits, decimal);
    return value && is_negative ? -*value : value;
  };
  NumberCell number{.with_point = read('.'), .with_comma = read(','), .unit = unit};
  return number.with_point || number.with_comma ? std::optional(std::move(number)) : std::nullopt;
}

std::optional<ClockCell> parse_clock_cell(const std::string& cell, int64_t near_day) {
  constexpr size_t kLongestCell = 64;
  std::string text = absl::AsciiStrToLower(cell);
  const size_t colon = text.find(':');
  if (text.size() > kLongestCell || colon == 0 || parse_number_cell(cell)) return std::nullopt;
  ClockCell clock;
  if (colon != std::string::npos) {
    const size_t start = text.find_last_not_of(kDigits, colon - 1) + 1;
    absl::string_view rest = absl::string_view(text).substr(start);
    if (!take_time(rest, start > 0, clock)) return std::nullopt;
    if (start == 0 && rest.empty()) return clock;
    text = text.substr(0, start) + ' ' + std::string(rest);
  }
  clock.day = parse_day(text, near_day);
  return clock.day ? std::optional(clock) : std::nullopt;
}

}  // namespace mprofiler::analyzer
