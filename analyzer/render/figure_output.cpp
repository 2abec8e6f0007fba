#include "analyzer/render/figure_output.h"

#include <fmt/core.h>

#include <set>

#include "analyzer/render/remedies.h"
#include "analyzer/render/table.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {

namespace {

std::string site_and_lines(const SiteChange& site) {
  constexpr size_t kLines = 3;
  const SiteName& name = site.name;
  const std::vector<LineValue>& lines = site.lines;
  if (lines.empty()) return name.file.empty() ? name.function : fmt::format("{} ({})", name.function, name.file);
  const Location& first = lines[0].location;
  if (!first.has_symbol && lines.size() > 1)
    return fmt::format("{} and {} more without a symbol", first.function, lines.size() - 1);
  if (first.line == 0 || !first.has_symbol) return describe(first);
  std::vector<uint32_t> shown;
  std::string numbers;
  for (const LineValue& line : lines) {
    if (std::ranges::count(shown, line.location.line) != 0) continue;
    shown.push_back(line.location.line);
    append_listed(numbers, shown.size() > kLines ? "..." : std::to_string(line.location.line));
    if (shown.size() > kLines) break;
  }
  return fmt::format("{} ({}:{})", name.function, name.file, numbers);
}

}  // namespace

std::string format_value(Unit unit, double value) {
  if (unit == Unit::ratio) return fmt::format("{:.4f}", value);
  if (unit == Unit::time) return format_duration(to_count(value));
  return unit == Unit::bytes ? format_size(to_count(value)) : format_count(to_count(value));
}

std::pair<std::string, std::string> format_apart(Unit unit, double one, double other) {
  const bool look_alike = one != other && format_value(unit, one) == format_value(unit, other);
  const auto text = [&](double value) {
    if (!look_alike) return format_value(unit, value);
    if (unit == Unit::ratio) return fmt::format("{}", value);
    return format_count(to_count(value)) + (unit == Unit::time ? " ns" : " B");
  };
  return {text(one), text(other)};
}

std::string format_change(Unit unit, double before, double after) {
  const std::string size = format_value(unit, std::abs(after - before));
  return size == format_value(unit, 0) ? "0" : (after > before ? "+" : "-") + size;
}

std::string format_relative_change(double before, double after) {
  if (before == after) return "";
  if (before == 0) return "new";
  const double factor = after / before;
  if (factor >= 10) return "x" + format_count(to_count(factor));
  const double percent = 100 * (factor - 1);
  if (std::abs(percent) < 0.05) return "";
  const bool is_fine = std::abs(percent) < 10 || (percent < -99 && after != 0);
  return fmt::format("{:+.{}f}%", after == 0 ? percent : std::max(percent, -99.9), is_fine ? 1 : 0);
}

std::string describe(const SiteChange& site, bool with_cause) {
  const Finding* finding = with_cause ? site.finding() : nullptr;
  return site_and_lines(site) + (finding != nullptr ? fmt::format(": {}", name_of(finding->cause)) : "");
}

std::string doubt_text(const MeasuredFigure& reading, const Trace& trace) {
  const std::string by_doubt[] = {
      "",
      reading.refusal,
      "the recording was cut short at its size limit",
      "the trace was cut short or is still being written",
      format_count(trace.quality().lost_events) + " events were lost; record again",
      "part of the program was not recorded; `manalyze summary` says which",
      "allocations were sampled, so this is an estimate; record without --sample",
      "allocations were sampled, so temporary allocations cannot be recognised",
      "the recording attached late, so earlier calls are unknown; launch the program under mprofiler",
      "the recording was cut short by a signal while the program ran on",
      "the recording ended before the program could free its blocks; record without --duration, or give --to",
      "the trace does not say what all processes held together, as a core file and an older trace do not"};
  static_assert(std::extent_v<decltype(by_doubt)> == static_cast<size_t>(Doubt::no_service_sample) + 1);
  return by_doubt[static_cast<size_t>(reading.doubt)];
}

Json value_json(Unit unit, std::optional<double> value) {
  if (!value) return {};
  if (unit == Unit::ratio) return *value;
  return static_cast<int64_t>(std::clamp(*value, -0x1p62, 0x1p62));
}

Json site_change_json(const SiteChange& site, Unit unit, bool compared) {
  const LineValue first = site.lines.empty() ? LineValue{{site.name.function, site.name.file}} : site.lines[0];
  Json json = json_of(first.location);
  std::set<uint32_t> lines;
  for (const LineValue& line : site.lines) lines.insert(line.location.line);
  lines.erase(0);
  json["lines"] = lines;
  json["before"] = compared ? value_json(unit, site.before) : Json();
  if (site.before_is_bound) json["before_is_upper_bound"] = true;
  json["after"] = value_json(unit, site.after);
  json["change"] = compared ? value_json(unit, site.growth()) : Json();
  json["cause"] = first.finding ? Json(name_of(first.finding->cause)) : Json();
  json["remedy"] = text_or_null(remedy_for(site));
  return json;
}

}  // namespace mprofiler::analyzer
