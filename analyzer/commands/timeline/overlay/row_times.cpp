#include "analyzer/commands/timeline/overlay/row_times.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <tuple>
#include <utility>

#include "analyzer/trace/basics.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using RawTimes = std::vector<std::optional<long double>>;
constexpr long double kSecond = 1e9L, kDay = 86400 * kSecond;

// One way to read a column: its values times `scale`, minus `origin`, are the recording's time.
struct TimeReading {
  std::string text;
  long double scale = 1, origin = 0;
  bool is_relative = false;
};

// "timeStamp (ms)" gives time, stamp, ms.
std::vector<std::string> words_of_name(const std::string& name) {
  std::string spaced;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !spaced.empty() && absl::ascii_islower(spaced.back())) spaced += ' ';
    spaced += absl::ascii_ispunct(letter) ? ' ' : letter;
  }
  return absl::StrSplit(absl::AsciiStrToLower(spaced), ' ', absl::SkipEmpty());
}

// Nearly: a log of requests is written as they end, and a footer may follow.
bool is_in_order(const RawTimes& values) {
  size_t rises = 0, falls = 0;
  std::optional<long double> last;
  for (const auto& value : values) {
    rises += last && value > last ? 1 : 0;
    falls += last && value && value < last ? 1 : 0;
    if (value) last = value;
  }
  return std::min(rises, falls) * 4 < std::max(rises, falls);
}

// The higher, the likelier that this column is the time; 0 if it cannot be.
int time_score(const DataTable& table, size_t column) {
  using Content = DataTable::Content;
  const Content content = table.content(column);
  if (content == Content::other || content == Content::dates) return 0;
  if (content != Content::numbers) return content == Content::dates_and_times ? 7 : 6;
  constexpr std::string_view kTimeWords =
      " t ts time timestamp stamp epoch unix unixtime elapsed offset uptime clock date since start in at ";
  size_t fitting = 0;
  const std::vector<std::string> words = words_of_name(table.name(column));
  for (const std::string& word : words) {
    fitting += kTimeWords.find(' ' + word + ' ') != std::string_view::npos || nanoseconds_in(word) ? 1 : 0;
  }
  const bool is_named_so = fitting == words.size() && fitting > 0;
  const bool says_time = absl::StrContains(absl::AsciiStrToLower(table.name(column)), "time");
  if (!is_in_order(table.numbers(column).values)) return is_named_so && says_time ? 4 : 0;
  return is_named_so ? 5 : says_time ? 3 : fitting > 0 ? 2 : 1;
}

std::vector<size_t> time_columns(const DataTable& table, const OverlayOptions& options) {
  size_t best = options.time_column ? table.find_column(*options.time_column) : 0;
  int best_score = 0;
  for (size_t column = 0; column < table.width() && !options.time_column; ++column) {
    const int score = time_score(table, column);
    if (score > best_score) std::tie(best, best_score) = std::pair(column, score);
  }
  if (!options.time_column && best_score == 0) throw Error("no column looks like a time; name it with --time-column");
  for (size_t date = 0; date < table.width() && table.content(best) == DataTable::Content::times; ++date) {
    if (table.content(date) == DataTable::Content::dates) return {date, best};
  }
  return {best};
}

void add_zone_readings(std::vector<TimeReading>& readings, const std::string& what, long double scale,
                       long double origin, const RecordingClock& recording) {
  // Abseil would miss a zone that TZ gives as a rule, such as EET-2.
  const auto seconds = static_cast<std::time_t>(recording.unix_time / 1'000'000'000);
  std::tm local{};
  const long double offset = localtime_r(&seconds, &local) != nullptr ? local.tm_gmtoff * kSecond : 0;
  if (offset != 0) readings.push_back({what + " in local time", scale, origin + offset});
  readings.push_back({what + " in UTC", scale, origin});
}

std::vector<TimeReading> read_clocks(const DataTable& table, const std::vector<size_t>& columns,
                                     const RecordingClock& recording, RawTimes& values) {
  const auto today = static_cast<int64_t>(recording.unix_time / kDay);
  bool has_days = false, has_zones = false;
  long double last = 0, midnights = 0;
  for (const TextRow& row : table.rows()) {
    std::string text = row.at(columns.back());
    if (columns.size() == 2 && !row.at(columns[0]).empty()) text.insert(0, row.at(columns[0]) + ' ');
    const std::optional<ClockCell> clock = parse_clock_cell(text, today);
    values.emplace_back();
    if (!clock || (!clock->seconds && table.content(columns.back()) != DataTable::Content::dates_and_times)) continue;
    const long double time = (clock->seconds.value_or(0) - clock->zone.value_or(0)) * kSecond;
    if (!clock->day && time < std::exchange(last, time) - kDay / 2) midnights += kDay;
    values.back() = clock->day ? *clock->day * kDay + time : midnights + time;
    has_days |= clock->day.has_value();
    has_zones |= clock->zone.has_value();
  }
  std::vector<TimeReading> readings;
  for (const int days : has_days ? std::vector{0} : std::vector{0, -1, 1}) {
    const long double origin = recording.unix_time - (has_days ? 0 : (today + days) * kDay);
    if (has_zones) readings.push_back({"times with a zone", 1, origin});
    if (!has_zones) add_zone_readings(readings, has_days ? "dates" : "times of day", 1, origin, recording);
  }
  if (!has_days && !has_zones) readings.push_back({"time since the start", 1, 0, true});
  return readings;
}

std::string name_of_unit(long double size) {
  for (const char* name : {"ns", "us", "ms", "s", "min"}) {
    if (nanoseconds_in(name) == size) return name;
  }
  return "h";
}

// Plain numbers count from the start, unless their size says otherwise.
std::vector<TimeReading> read_numbers(std::optional<double> unit, long double first, long double last,
                                      const RecordingClock& recording) {
  const long double duration = recording.duration;
  const std::vector<long double> units =
      unit ? std::vector<long double>{*unit} : std::vector{kSecond, 1e6L, 1e3L, 1.0L};
  for (const long double size : units) {
    const long double boot = recording.monotonic_time;
    if (first * unit.value_or(kSecond) > duration && first * size > boot / 2 && first * size <= boot + duration &&
        last * size >= boot) {
      return {{"CLOCK_MONOTONIC in " + name_of_unit(size), size, boot}};
    }
  }
  for (const long double size : units) {
    constexpr long double kYear = 365 * kDay;
    if (std::abs(first * size - recording.unix_time) < 10 * kYear) {
      return {{"Unix time in " + name_of_unit(size), size, static_cast<long double>(recording.unix_time)}};
    }
  }
  constexpr long double kSpreadsheetDaysTo1970 = 25569;
  const long double spreadsheet_origin = recording.unix_time + kSpreadsheetDaysTo1970 * kDay;
  if (!unit && std::abs(first * kDay - spreadsheet_origin) < 2 * kDay && last - first < 7) {
    std::vector<TimeReading> readings;
    add_zone_readings(readings, "a spreadsheet's days", kDay, spreadsheet_origin, recording);
    return readings;
  }
  constexpr long double kLongestOverrun = 100;
  if (!unit && (last - first) * kSecond > kLongestOverrun * duration) {
    throw Error(
        fmt::format("its times run from {:g} to {:g}, and the recording took {}; give their unit with --time-unit",
                    static_cast<double>(first), static_cast<double>(last), format_duration(recording.duration)));
  }
  return {{name_of_unit(unit.value_or(kSecond)) + " since the start", unit.value_or(kSecond), 0, true}};
}

std::optional<double> unit_of_time(const std::string& name, const NumberColumn& numbers,
                                   const OverlayOptions& options) {
  if (numbers.unit == "ns") return 1;
  if (!numbers.unit.empty()) throw Error(fmt::format("'{}' in column '{}' is not a unit of time", numbers.unit, name));
  std::optional<double> unit = options.time_unit;
  for (const std::string& word : words_of_name(name)) {
    if (!unit) unit = nanoseconds_in(word);
  }
  return unit;
}

}  // namespace

RowTimes find_row_times(const DataTable& table, const OverlayOptions& options) {
  RowTimes result{time_columns(table, options)};
  const size_t column = result.columns.back();
  const bool has_numbers = table.content(column) == DataTable::Content::numbers;
  NumberColumn raw = has_numbers ? table.numbers(column) : NumberColumn();
  std::vector<TimeReading> readings;
  if (!has_numbers) readings = read_clocks(table, result.columns, options.recording, raw.values);
  long double first = INFINITY, last = -INFINITY;
  for (const auto& value : raw.values) {
    first = std::min(first, value.value_or(first));
    last = std::max(last, value.value_or(last));
  }
  if (first > last) throw Error(fmt::format("column '{}' holds no times", table.name(column)));
  if (has_numbers)
    readings = read_numbers(unit_of_time(table.name(column), raw, options), first, last, options.recording);
  if (options.start) readings.erase(readings.begin(), readings.end() - 1);

  long double nearest_miss = INFINITY;
  for (TimeReading& reading : readings) {
    if (options.start)
      reading.origin = (reading.is_relative && has_numbers ? 0 : first * reading.scale) - *options.start;
    const auto place = [&](long double value) { return value * reading.scale - reading.origin + options.shift; };
    const long double miss = place(last) < 0 ? place(last) : std::max(place(first) - options.recording.duration, 0.0L);
    if (std::abs(miss) < std::abs(nearest_miss)) std::tie(nearest_miss, result.reading) = std::pair(miss, reading.text);
    if (miss != 0) continue;
    for (const auto& value : raw.values) {
      result.times.push_back(value ? std::optional<double>(std::round(place(*value))) : std::nullopt);
    }
    return result;
  }
  throw Error(fmt::format(
      "read as {}, column '{}' lies {} {} the recording; place it with --overlay-start or --overlay-shift",
      result.reading, table.name(column), format_duration(to_count(static_cast<double>(std::abs(nearest_miss)))),
      nearest_miss < 0 ? "before" : "after"));
}

}  // namespace mprofiler::analyzer
