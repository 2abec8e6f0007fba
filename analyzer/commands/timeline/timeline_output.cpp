#include <fmt/core.h>

#include <algorithm>

#include "analyzer/commands/timeline/plot.h"
#include "analyzer/commands/timeline/timeline_output.h"
#include "analyzer/render/json.h"
#include "analyzer/render/table.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

// The labels of the scale, and the axis beside them.
constexpr size_t kScaleWidth = 13, kGutter = kScaleWidth + 2;

std::string plain_number(double value) {
  if (value >= 1000 && value < 1e15) return format_count(to_count(value));
  return fmt::format("{:.4g}", value);
}

std::string amount_text(double value, const std::string& unit) {
  if (value < 0) return '-' + amount_text(-value, unit);
  if (unit == "bytes") return format_size(to_count(value));
  if (unit == "ns") return format_duration(to_count(value));
  return plain_number(value) + (unit.empty() || unit == "%" ? unit : ' ' + unit);
}

// As it is plotted. Time per time is a share: 100% is one CPU.
std::string level_text(double value, const Lane& lane) {
  if (lane.shape != Lane::Shape::cumulative) return amount_text(value, lane.unit);
  if (lane.unit == "ns") return fmt::format("{:.{}f}%", value / 1e7, value < 1e8 && value > 0 ? 1 : 0);
  if (lane.unit.empty() && value >= 1e7) return fmt::format("{:.0f}M/s", value / 1e6);
  return amount_text(value, lane.unit) + "/s";
}

// Of the points in the span; without any, the value that it has there.
std::optional<std::pair<LanePoint, LanePoint>> extremes_of(const Lane& lane, TimeSpan span) {
  std::vector<LanePoint> inside;
  if (const auto first = lane.peak_in({span.from, span.from})) inside.push_back({span.from, *first});
  for (const LanePoint& point : lane.points) {
    if (point.time >= span.from && point.time <= span.to) inside.push_back(point);
  }
  if (inside.empty()) return std::nullopt;
  return std::pair(std::ranges::min(inside, {}, &LanePoint::value), std::ranges::max(inside, {}, &LanePoint::value));
}

std::string figures_of(const Lane& lane, TimeSpan span) {
  if (!lane.unavailable.empty()) return "unavailable: " + lane.unavailable;
  std::string text = "no values";
  if (lane.shape == Lane::Shape::cumulative) {
    const double growth = lane.growth_in(span);
    if (!lane.points.empty()) text = amount_text(growth, lane.unit) + " in all";
  } else if (const auto extremes = extremes_of(lane, span)) {
    const auto& [lowest, highest] = *extremes;
    text = amount_text(lowest.value, lane.unit);
    if (lowest.value != highest.value) {
      text += fmt::format(" to {}, highest at {}", amount_text(highest.value, lane.unit),
                          format_duration(to_count(highest.time)));
    }
  }
  return lane.note.empty() ? text : fmt::format("{} ({})", text, lane.note);
}

std::string ended_line(std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

// Marks are lettered; several in one column show as '*'.
char mark_letter(size_t index) { return static_cast<char>('a' + index); }
constexpr size_t kLetteredMarks = 26;

class TimelinePage {
 public:
  TimelinePage(const Timeline& timeline, const TimelineLayout& layout)
      : timeline_(timeline), style_{layout.width - kGutter, layout.rows, layout.is_ascii}, marked_(style_.columns) {
    letters_.assign(style_.columns, ' ');
    for (size_t index = 0; index < timeline.marks.size(); ++index) {
      const size_t column = column_of(timeline.marks[index].time, timeline.span, style_.columns);
      letters_[column] = marked_[column] || index >= kLetteredMarks ? '*' : mark_letter(index);
      marked_[column] = true;
    }
    if (timeline.marks.size() > kLetteredMarks) marked_.assign(style_.columns, false);
  }

  std::string plot(const Lane& lane) const {
    const PlotValues values(lane, timeline_.span, style_.columns);
    std::string text = heading(lane);
    if (!values.has_data) return text;
    const std::vector<std::string> rows = draw_line(values, style_, marked_);
    for (size_t row = 0; row < rows.size(); ++row) {
      const bool is_end = row == 0 || row + 1 == rows.size();
      const std::string label = is_end ? level_text(row == 0 ? values.highest : values.floor, lane) : "";
      const char* edge = style_.is_ascii ? (is_end ? "+" : "|") : is_end ? "┤" : "│";
      text += ended_line(fmt::format("{:>{}.{}} {}{}", label, kScaleWidth, kScaleWidth, edge, rows[row]));
    }
    return text;
  }

  std::string sparkline(const Lane& lane) const {
    const PlotValues values(lane, timeline_.span, style_.columns);
    return heading(lane) + ended_line(std::string(kGutter, ' ') + draw_sparkline(values, style_));
  }

  std::string axis() const {
    const TimeAxis axis = draw_time_axis(timeline_.span, style_);
    const std::string gutter(kGutter, ' ');
    return gutter + axis.line + '\n' + ended_line(gutter + axis.labels) +
           (timeline_.marks.empty() ? "" : ended_line(fmt::format("{:>{}}  {}", "marks", kScaleWidth, letters_)));
  }

 private:
  std::string heading(const Lane& lane) const {
    return fmt::format("{}: {}\n", lane.label(), figures_of(lane, timeline_.span));
  }

  const Timeline& timeline_;
  PlotStyle style_;
  std::vector<bool> marked_;
  std::string letters_;
};

std::string marks_text(const Timeline& timeline) {
  std::string text;
  for (size_t index = 0; index < std::min(timeline.marks.size(), kLetteredMarks); ++index) {
    const TimelineMark& mark = timeline.marks[index];
    text += fmt::format("{}{}={} ({})", index == 0 ? "Marks: " : ", ", mark_letter(index), mark.name,
                        format_duration(to_count(mark.time)));
  }
  if (timeline.marks.size() > kLetteredMarks)
    text += fmt::format(", and {} more", timeline.marks.size() - kLetteredMarks);
  return text.empty() ? "" : wrap_paragraph(text);
}

std::string ranking_text(const Ranking& ranking, const Timeline& timeline, size_t top) {
  const std::string name = timeline.lanes[ranking.lane].label();
  if (ranking.correlations.empty()) {
    return fmt::format("\nNothing is ranked against {}: {}.\n", name,
                       ranking.stretches < kFewestStretches
                           ? fmt::format("it has values at fewer than {} times in this span", kFewestStretches)
                           : "either it is constant, or all other series are");
  }
  Table table{"rrrl"};
  table.add({"r", "r of changes", "stretches", ""});
  for (size_t index = 0; index < std::min(top, ranking.correlations.size()); ++index) {
    const Correlation& one = ranking.correlations[index];
    const Lane& lane = timeline.lanes[one.lane];
    table.add({fmt::format("{:+.2f}", one.of_values), one.of_changes ? fmt::format("{:+.2f}", *one.of_changes) : "-",
               std::to_string(one.stretches), lane.label() + (lane.shape == Lane::Shape::cumulative ? " (rate)" : "")});
  }
  return fmt::format("\nSeries that correlate with {}:\n{}", name, table.text());
}

Json time_json(double time) { return json_number(std::nearbyint(time)); }
Json coefficient_json(std::optional<double> r) { return r ? Json(std::round(*r * 1e4) / 1e4) : Json(); }

Json lane_json(const Lane& lane) {
  Json points = Json::array();
  for (const LanePoint& point : lane.points) points.push_back({time_json(point.time), json_number(point.value)});
  return {{"label", lane.label()},
          {"name", lane.name},
          {"source", lane.source},
          {"unit", text_or_null(lane.unit)},
          {"pid", lane.pid == 0 ? Json() : Json(lane.pid)},
          {"cumulative", lane.shape == Lane::Shape::cumulative},
          {"unavailable", text_or_null(lane.unavailable)},
          {"note", text_or_null(lane.note)},
          {"points", std::move(points)}};
}

}  // namespace

void explain_limits(Lane& lane) {
  if (lane.accuracy == Lane::Accuracy::no_layout) lane.unavailable = "the heap's layout is not known";
  if (lane.accuracy == Lane::Accuracy::from_sampled_allocations) lane.note = "estimated from samples";
  if (lane.accuracy == Lane::Accuracy::between_residency_samples) lane.note = "estimated between residency samples";
  if (lane.includes_other_processes) append_listed(lane.note, "includes other processes", "; ");
}

bool lane_changes(const Lane& lane, TimeSpan span) {
  if (lane.shape == Lane::Shape::cumulative) return lane.growth_in(span) != 0;
  const auto extremes = extremes_of(lane, span);
  return extremes && extremes->first.value != extremes->second.value;
}

std::string timeline_text(const Timeline& timeline, const TimelineLayout& layout) {
  const TimelinePage page(timeline, layout);
  std::string plots, sparklines, still, named;
  std::map<std::string, std::string> unavailable;
  for (size_t index = 0; index < timeline.lanes.size(); ++index) {
    const Lane& lane = timeline.lanes[index];
    if (layout.views[index] == LaneView::hidden) continue;
    if (!lane.unavailable.empty()) {
      append_listed(unavailable[lane.unavailable], lane.label());
    } else if (layout.views[index] == LaneView::plotted) {
      plots += page.plot(lane);
    } else if (layout.views[index] == LaneView::named) {
      append_listed(named, lane.label());
    } else if (lane_changes(lane, timeline.span)) {
      sparklines += page.sparkline(lane);
    } else if (lane.shape == Lane::Shape::cumulative) {
      append_listed(still, lane.label() + " 0");
    } else if (const auto extremes = extremes_of(lane, timeline.span)) {
      append_listed(still, lane.label() + ' ' + amount_text(extremes->first.value, lane.unit));
    }
  }
  std::string text = plots.empty() ? "" : plots + page.axis();
  if (!sparklines.empty()) text += (text.empty() ? "" : "\n") + sparklines + page.axis();
  text += (text.empty() ? "" : "\n") + marks_text(timeline);
  if (!named.empty()) text += wrap_paragraph("Not shown, see --series or --list: " + named);
  if (!still.empty()) text += wrap_paragraph("Unchanged: " + still);
  for (const auto& [reason, names] : unavailable)
    text += wrap_paragraph(fmt::format("Unavailable: {} ({})", names, reason));
  for (const Ranking& ranking : timeline.rankings) text += ranking_text(ranking, timeline, layout.top);
  return text;
}

std::string timeline_listing(const Timeline& timeline, const TimelineLayout& layout) {
  Table table{"ll"};
  for (size_t index = 0; index < timeline.lanes.size(); ++index) {
    const Lane& lane = timeline.lanes[index];
    if (layout.views[index] != LaneView::hidden) table.add({lane.label(), figures_of(lane, timeline.span)});
  }
  std::string text = table.text();
  for (const Ranking& ranking : timeline.rankings) text += ranking_text(ranking, timeline, layout.top);
  return text;
}

std::string timeline_json(const Timeline& timeline, const TimelineLayout& layout, const Quality& quality) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  json.open(json_of(quality)).key("from").add(time_json(timeline.span.from)).key("to").add(time_json(timeline.span.to));
  json.key("marks").open(Json::array());
  for (const TimelineMark& mark : timeline.marks) json.add({{"name", mark.name}, {"time", time_json(mark.time)}});
  json.close().key("series").open(Json::array());
  for (size_t index = 0; index < timeline.lanes.size(); ++index) {
    if (layout.views[index] != LaneView::hidden) json.add(lane_json(timeline.lanes[index]));
  }
  json.close().key("correlations").open(Json::array());
  for (const Ranking& ranking : timeline.rankings) {
    for (const Correlation& one : ranking.correlations) {
      json.add({{"against", timeline.lanes[ranking.lane].label()},
                {"series", timeline.lanes[one.lane].label()},
                {"r", coefficient_json(one.of_values)},
                {"r_of_changes", coefficient_json(one.of_changes)},
                {"stretches", one.stretches}});
    }
  }
  json.close().close();
  return text;
}

}  // namespace mprofiler::analyzer
