#include "analyzer/commands/top/picture_output.h"

#include <fmt/core.h>

#include "analyzer/commands/top/process_watch.h"
#include "analyzer/render/json.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::top {
namespace {

std::string state_text(const Picture& picture) {
  // The recorder writes once a second.
  constexpr uint64_t kUsualDelay = 3 * kSecond;
  const std::string time = format_duration(picture.time);
  if (picture.state == RecordingState::abandoned) return fmt::format("The recording broke off after {}", time);
  if (picture.exit_status)
    return fmt::format("The recording ended after {}, with exit status {}", time, *picture.exit_status);
  if (picture.state == RecordingState::ended) return "The recording ended after " + time;
  return "Recording for " + time +
         (picture.delay > kUsualDelay ? fmt::format(", as of {} ago", format_duration(picture.delay)) : "");
}

std::string trend_text(const std::vector<uint64_t>& totals) {
  std::string text;
  size_t shown = 0;
  for (const size_t wanted : {size_t{kRecentSeconds}, size_t{60}, totals.size()}) {
    const size_t seconds = std::min<size_t>(wanted, minus_or_zero(totals.size(), 1));
    if (seconds <= shown) continue;
    shown = seconds;
    const auto change = static_cast<int64_t>(totals.back() - totals[totals.size() - 1 - seconds]);
    append_listed(text, fmt::format("{} in {} s", change == 0 ? "no change" : format_size_change(change), seconds));
  }
  return text.empty() ? "" : "Trend: " + text + '\n';
}

std::string change_cell(int64_t bytes) { return bytes == 0 ? "" : format_size_change(bytes); }

// Wide enough for any size, so that the columns stand still.
std::string heading_cell(const std::string& name, bool is_order = false) {
  return fmt::format("{:>11}", is_order ? '[' + name + ']' : name);
}

std::string recent_name() { return fmt::format("last {} s", kRecentSeconds); }

}  // namespace

std::string heading_text(const Picture& picture) {
  std::string text = fmt::format("{}: {}\n", state_text(picture), picture.command);
  for (const std::string& note : picture.notes) text += note + '\n';
  return text + picture.memory_text + trend_text(picture.total_memory);
}

std::string trend_chart(const Picture& picture, size_t width, bool in_unicode) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                       kPlainBars = {"_", ".", ",", "-", "=", "+", "*", "#"};
  constexpr size_t kLegendWidth = 28;
  const auto totals = std::span(picture.total_memory)
                          .last(std::min<size_t>(picture.total_memory.size(), minus_or_zero(width, kLegendWidth)));
  if (totals.size() < 2) return "";
  const auto [least, most] = std::minmax_element(totals.begin(), totals.end());
  // A few pages more or less should not look like a trend.
  const uint64_t range = std::max(*most - *least, *most / 50) + 1;
  std::string bars;
  for (const uint64_t total : totals)
    bars += (in_unicode ? kBars : kPlainBars)[(total - *least) / (range / kBars.size() + 1)];
  return fmt::format("  {}  {} to {}\n", bars, format_size(*least), format_size(*most));
}

std::string fastest_growth_text(const Picture& picture) {
  const auto fastest = std::ranges::max_element(picture.sites, {}, &SiteRow::growth);
  if (fastest == picture.sites.end() || fastest->growth <= 0) return "";
  return fmt::format("Growing fastest: {} in the {} by {}\n", format_size_change(fastest->growth), recent_name(),
                     fastest->name);
}

std::string site_table(const Picture& picture, Order order, size_t most, bool is_narrow) {
  std::vector<std::pair<std::string, Order>> columns{{"live", &SiteRow::live}, {recent_name(), &SiteRow::growth}};
  if (!picture.mark.empty()) columns.emplace_back("since " + picture.mark, &SiteRow::since_mark);
  if (picture.ledger) columns.emplace_back("waste", &SiteRow::waste);
  if (is_narrow) std::erase_if(columns, [&](const auto& column) { return column.second != order; });
  Table table{std::string(columns.size(), 'r') + 'l', {{}}};
  for (const auto& [name, figure] : columns) table.rows.back().push_back(heading_cell(name, figure == order));
  table.rows.back().emplace_back("site");
  for (const SiteRow& site : std::span(picture.sites).first(std::min(picture.sites.size(), most))) {
    std::vector<std::string>& cells = table.rows.emplace_back();
    for (const auto& [name, figure] : columns) {
      const bool is_change = figure == &SiteRow::growth || figure == &SiteRow::since_mark;
      cells.push_back(is_change || site.*figure == 0 ? change_cell(site.*figure) : format_size(site.*figure));
    }
    cells.push_back(site.name);
  }
  return table.text();
}

std::string process_table(const Picture& picture) {
  Table table{"rrrrl"};
  table.add({"pid", heading_cell("anon. RSS"), heading_cell("live"), heading_cell(recent_name()), "command"});
  for (const ProcessRow& process : picture.processes) {
    table.add({std::to_string(process.pid), format_size(process.rss_anon), format_size(process.live),
               change_cell(process.growth), (process.has_ended ? "(ended) " : "") + process.command});
  }
  return table.text();
}

Json picture_json(const Picture& picture, size_t most_sites) {
  constexpr std::array kStates = {"under_way", "ended", "abandoned"};
  Json json = {{"state", kStates[static_cast<size_t>(picture.state)]},
               {"time", picture.time},
               {"events", picture.events},
               {"warnings", picture.notes},
               {"total", picture.total_memory.empty() ? Json() : Json(picture.total_memory.back())},
               {"mark", picture.mark.empty() ? Json() : Json(picture.mark)},
               {"processes", Json::array()},
               {"pid", picture.process ? Json(picture.process->pid) : Json()},
               {"ledger", picture.ledger ? json_of(*picture.ledger) : Json()},
               {"sites", Json::array()}};
  for (const ProcessRow& process : picture.processes) {
    json["processes"].push_back({{"pid", process.pid},
                                 {"rss_anon", process.rss_anon},
                                 {"live", process.live},
                                 {"growth", process.growth},
                                 {"ended", process.has_ended}});
  }
  for (const SiteRow& site : std::span(picture.sites).first(std::min(picture.sites.size(), most_sites))) {
    Json row = json_of(site.site);
    row["live"] = site.live;
    row["growth"] = site.growth;
    row["since_mark"] = picture.mark.empty() ? Json() : Json(site.since_mark);
    row["waste"] = picture.ledger ? Json(site.waste) : Json();
    json["sites"].push_back(std::move(row));
  }
  return json;
}

}  // namespace mprofiler::analyzer::top
