#include <fmt/core.h>

#include "analyzer/commands/export/tracks.h"
#include "analyzer/render/json.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

// Trace events count in microseconds.
std::string microseconds(uint64_t time) { return fmt::format("{}.{:03}", time / 1000, time % 1000); }

// An exec keeps the pid; the last image names the process.
std::map<uint32_t, std::string> process_names(const Trace& trace, std::optional<uint32_t> pid) {
  std::map<uint32_t, std::string> names{{0, "Recording of " + quote_command(trace.start().command)}};
  for (const logformat::Process& process : trace.processes()) {
    if (!pid || process.pid == *pid) names[process.pid] = quote_command(process.command);
  }
  return names;
}

void write_perfetto(const Export& job) {
  if (job.arguments.has("metric") || job.request.scope.source != Scope::Source::heap) {
    warn("note: perfetto holds every track and no stacks, so --metric, --mappings and --pools change nothing");
  }
  const Trace& trace = job.analysis.trace();
  job.out.write("{\"traceEvents\":[");
  const char* separator = "\n";
  const auto add = [&](char phase, const std::string& name, uint32_t pid, const std::string& rest) {
    job.out.write(fmt::format(R"({0}{{"ph":"{1}","name":{2},"pid":{3},"tid":{3},{4}}})", separator, phase,
                              json_string(name), pid, rest));
    separator = ",\n";
  };

  for (const auto& [pid, name] : process_names(trace, job.request.scope.pid)) {
    add('M', "process_name", pid, fmt::format(R"("args":{{"name":{}}})", json_string(name)));
  }
  // Viewers call the track by the event's name and the argument's, as in "ledger pinned bytes".
  const auto add_value = [&](const std::string& name, uint32_t pid, std::string_view unit, uint64_t time,
                             double value) {
    add('C', name, pid,
        fmt::format(R"("ts":{},"args":{{{}:{}}})", microseconds(time), json_string(std::string(unit)),
                    number_text(value)));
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
    add('i', mark.name, trace.process(mark.process).pid,
        fmt::format(R"("cat":"mark","s":"g","ts":{})", microseconds(mark.time)));
  }
  job.out.write(fmt::format("\n],\n\"otherData\":{{\"command\":{},{}}}}}\n",
                            json_string(quote_command(trace.start().command)), json_members(trace.quality())));
}

}  // namespace

Format perfetto_format() {
  return {.name = "perfetto",
          .summary = "counters and marks as trace-event JSON",
          .add_options = add_track_options,
          .write = write_perfetto};
}

}  // namespace mprofiler::analyzer
