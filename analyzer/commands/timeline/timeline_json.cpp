#include <fmt/core.h>

#include "analyzer/commands/timeline/timeline_output.h"
#include "analyzer/render/json.h"

namespace mprofiler::analyzer {
namespace {

std::string text_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string number_json(double value) {
  return std::abs(value) < 0x1p63 && value == std::floor(value) ? fmt::format("{:.0f}", value)
                                                                : fmt::format("{}", value);
}

void append_item(std::string& list, const std::string& item) { list += (list.empty() ? "\n    " : ",\n    ") + item; }

std::string lane_json(const Lane& lane) {
  std::string points;
  for (const LanePoint& point : lane.points) {
    points += fmt::format("{}[{:.0f}, {}]", points.empty() ? "" : ", ", point.time, number_json(point.value));
  }
  return fmt::format(R"({{"label": {}, "name": {}, "source": {}, "unit": {}, "pid": {}, "cumulative": {}, )"
                     R"("unavailable": {}, "note": {}, "points": [{}]}})",
                     json_string(lane.label()), json_string(lane.name), json_string(lane.source),
                     text_or_null(lane.unit), lane.pid == 0 ? "null" : std::to_string(lane.pid),
                     lane.shape == Lane::Shape::cumulative, text_or_null(lane.unavailable), text_or_null(lane.note),
                     points);
}

}  // namespace

std::string timeline_json(const Timeline& timeline, const TimelineLayout& layout, const Quality& quality) {
  std::string marks, lanes, correlations;
  for (const TimelineMark& mark : timeline.marks) {
    append_item(marks, fmt::format(R"({{"name": {}, "time": {:.0f}}})", json_string(mark.name), mark.time));
  }
  for (size_t index = 0; index < timeline.lanes.size(); ++index) {
    if (layout.views[index] != LaneView::hidden) append_item(lanes, lane_json(timeline.lanes[index]));
  }
  for (const Ranking& ranking : timeline.rankings) {
    for (const Correlation& one : ranking.correlations) {
      append_item(
          correlations,
          fmt::format(R"({{"against": {}, "series": {}, "r": {:.4f}, "r_of_changes": {}, "stretches": {}}})",
                      json_string(timeline.lanes[ranking.lane].label()), json_string(timeline.lanes[one.lane].label()),
                      one.of_values, one.of_changes ? fmt::format("{:.4f}", *one.of_changes) : "null", one.stretches));
    }
  }
  return fmt::format(
      "{{{},\n  \"from\": {:.0f},\n  \"to\": {:.0f},\n  \"marks\": [{}],\n  \"series\": [{}],\n  \"correlations\": "
      "[{}]\n}}\n",
      json_members(quality), timeline.span.from, timeline.span.to, marks, lanes, correlations);
}

}  // namespace mprofiler::analyzer
