#include <array>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "analyzer/commands/timeline/overlay/cells.h"

namespace mprofiler::analyzer {
namespace {

constexpr std::string_view kFigures = "0123456789", kLetters = "abcdefghijklmnopqrstuvwxyz";

// Removes and returns the run of `letters` at the start.
std::string take_run(std::string_view& text, std::string_view letters) {
  std::string run(text.substr(0, text.find_first_not_of(letters)));
  text.remove_prefix(run.size());
  return run;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_prefix = text.starts_with(prefix);
  if (has_prefix) text.remove_prefix(prefix.size());
  return has_prefix;
}

// "+01:00", "-0500", "+02".
std::optional<int> take_zone(std::string_view& text) {
  const int sign = take_prefix(text, "+") ? 1 : take_prefix(text, "-") ? -1 : 0;
  if (sign == 0) return std::nullopt;
  std::string figures = take_run(text, kFigures).substr(0, 4);
  if (take_prefix(text, ":")) figures += take_run(text, kFigures).substr(0, 2);
  const int number = std::atoi(figures.c_str());
  return sign * (figures.size() <= 2 ? number * 3600 : number / 100 * 3600 + number % 100 * 60);
}

// From "10:04:05.25 pm +01:00" and what follows it. Two fields without a date are minutes and seconds.
bool take_time(std::string_view& text, bool has_date, ClockCell& cell) {
  std::vector<long double> fields;
  do {
    const std::string figures = take_run(text, kFigures);
    if (figures.empty() || figures.size() > (fields.empty() ? 4 : 2)) return false;
    fields.push_back(std::atoi(figures.c_str()));
  } while (fields.size() < 3 && take_prefix(text, ":"));
  if (take_prefix(text, ".") || take_prefix(text, ",")) {
    fields.back() += std::strtold(("0." + take_run(text, kFigures)).c_str(), nullptr);
  }
  take_run(text, " ");
  const bool is_morning = take_prefix(text, "am"), is_afternoon = !is_morning && take_prefix(text, "pm");
  if (fields.size() == 2) fields.insert(has_date || is_morning || is_afternoon ? fields.end() : fields.begin(), 0);
  if (fields.size() != 3 || fields[2] >= 61) return false;
  if (is_morning || is_afternoon) fields[0] = static_cast<int>(fields[0]) % 12 + (is_afternoon ? 12 : 0);
  cell.seconds = fields[0] * 3600 + fields[1] * 60 + fields[2];
  take_run(text, " ");
  if (take_prefix(text, "z") || take_prefix(text, "utc") || take_prefix(text, "gmt")) cell.zone = 0;
  if (const auto zone = take_zone(text)) cell.zone = zone;
  return true;
}

std::optional<int> month_named(const std::string& word) {
  constexpr std::string_view kMonths = "janfebmaraprmayjunjulaugsepoctnovdec";
  const size_t at = word.size() >= 3 ? kMonths.find(word.substr(0, 3)) : std::string_view::npos;
  return at != std::string_view::npos && at % 3 == 0 ? std::optional(static_cast<int>(at / 3 + 1)) : std::nullopt;
}

// Other words, such as a weekday or the name of a zone, are passed over.
std::optional<int64_t> parse_day(std::string_view text, int64_t near_day) {
  std::vector<int> numbers;
  std::optional<size_t> named_month;
  while (!text.empty()) {
    const std::string figures = take_run(text, kFigures), word = figures.empty() ? take_run(text, kLetters) : "";
    if (figures.size() == 8) {
      const int packed = std::atoi(figures.c_str());
      numbers.insert(numbers.end(), {packed / 10000, packed / 100 % 100, packed % 100});
    } else if (!figures.empty()) {
      if (figures.size() > 4) return std::nullopt;
      numbers.push_back(std::atoi(figures.c_str()));
    } else if (const auto month = month_named(word)) {
      named_month = numbers.size();
      numbers.push_back(*month);
    } else if (word.empty() && take_run(text, " -/.,").empty()) {
      return std::nullopt;
    }
  }
  if (numbers.size() != 3) return std::nullopt;

  std::optional<int64_t> nearest;
  constexpr std::array<size_t, 3> kPlacesOfYearMonthDay[] = {{0, 1, 2}, {2, 1, 0}, {2, 0, 1}};
  for (const auto& [year, month, day] : kPlacesOfYearMonthDay) {
    if (named_month.value_or(month) != month || numbers[month] > 12 || numbers[day] > 31) continue;
    const std::chrono::year_month_day date(std::chrono::year(numbers[year] + (numbers[year] < 100 ? 2000 : 0)),
                                           std::chrono::month(numbers[month]), std::chrono::day(numbers[day]));
    if (!date.ok() || date.year() < std::chrono::year(1970)) continue;
    const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
    if (!nearest || std::abs(days - near_day) < std::abs(*nearest - near_day)) nearest = days;
  }
  return nearest;
}

}  // namespace

std::optional<ClockCell> parse_clock_cell(std::string_view cell, int64_t near_day) {
  constexpr size_t kLongestCell = 64;
  if (cell.size() > kLongestCell) return std::nullopt;
  const std::string lower = lower_case(cell);
  ClockCell clock;
  std::string date = lower;
  if (const size_t colon = lower.find(':'); colon != std::string::npos) {
    if (colon == 0) return std::nullopt;
    const size_t start = lower.find_last_not_of(kFigures, colon - 1) + 1;
    std::string_view rest = std::string_view(lower).substr(start);
    if (!take_time(rest, start > 0, clock)) return std::nullopt;
    if (start == 0 && rest.empty()) return clock;
    date = lower.substr(0, start) + ' ' + std::string(rest);
  } else if (parse_number_cell(cell)) {
    return std::nullopt;
  }
  clock.day = parse_day(date, near_day);
  return clock.day ? std::optional(clock) : std::nullopt;
}

}  // namespace mprofiler::analyzer
