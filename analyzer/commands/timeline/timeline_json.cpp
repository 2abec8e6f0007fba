#include "analyzer/commands/timeline/timeline_output.h"
#include "analyzer/render/json.h"

namespace mprofiler::analyzer {
namespace {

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
