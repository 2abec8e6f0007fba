#include <fmt/core.h>

#include "analyzer/commands/export/tracks.h"
#include "analyzer/render/json.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

// Trace events count in microseconds.
double microseconds(uint64_t time) { return static_cast<double>(time) / 1000; }

// An exec keeps the pid; the last image names the process.
std::map<uint32_t, std::string> process_names(const Trace& trace, std::optional<uint32_t> pid) {
  std::map<uint32_t, std::string> names{{0, "Recording of " + quote_command(trace.start().command)}};
  for (const logformat::Process& process : trace.processes()) {
    if (!pid || process.pid == *pid) names[process.pid] = quote_command(process.command);
  }
  return names;
}

}  // namespace

void export_perfetto(const Export& job) {
  if (job.arguments.has("metric") || job.request.scope.source != Scope::Source::heap) {
    warn("note: perfetto always has every track and no stacks, so --metric, --mappings and --pools have no effect");
  }
  const Trace& trace = job.analysis.trace();
  JsonWriter json(job.out);
  json.open().key("traceEvents").open(Json::array());
  for (const auto& [pid, name] : process_names(trace, job.request.scope.pid)) {
    json.add({{"ph", "M"}, {"name", "process_name"}, {"pid", pid}, {"tid", pid}, {"args", {{"name", name}}}});
  }
  // Viewers call the track by the event's name and the argument's, as in "ledger pinned bytes".
  Json counter = {{"ph", "C"}};  // reused, since there can be millions
  const auto add_value = [&](const std::string& name, uint32_t pid, std::string_view unit, uint64_t time,
                             double value) {
    counter["name"] = name;
    counter["pid"] = pid;
    counter["tid"] = pid;
    counter["ts"] = microseconds(time);
    counter["args"].clear();
    counter["args"][std::string(unit)] = json_number(value);
    json.add(counter);
  };
  std::map<std::pair<uint32_t, std::string>, std::pair<uint64_t, double>> last_totals;
  for_each_track_point(job, [&](const TrackPoint& point) {
    const std::string name = fmt::format("{} {}", point.source, point.name);
    add_value(name, point.pid, point.unit.empty() ? "value" : point.unit, point.time, point.value);
    if (!point.cumulative) return;
    // A value is drawn until the next, so a rate stands at the start of its interval.
    auto& [since, total] = last_totals.try_emplace({point.pid, name}, point.time, point.value).first->second;
    if (point.time <= since) return;
    const double rate = (point.value - total) * 1e9 / static_cast<double>(point.time - since);
    if (std::isfinite(rate)) add_value(name + " rate", point.pid, fmt::format("{}/s", point.unit), since, rate);
    since = point.time;
    total = point.value;
  });
  for (const logformat::Mark& mark : marks_of(job)) {
    const uint32_t pid = trace.process(mark.process).pid;
    json.add({{"ph", "i"},
              {"name", mark.name},
              {"pid", pid},
              {"tid", pid},
              {"cat", "mark"},
              {"s", "g"},
              {"ts", microseconds(mark.time)}});
  }
  json.close().key("otherData").open(json_of(trace.quality())).key("command").add(quote_command(trace.start().command));
  json.close().close();
}

}  // namespace mprofiler::analyzer
