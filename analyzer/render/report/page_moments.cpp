#include "analyzer/render/report/page_moments.h"

#include <fmt/core.h>

#include "analyzer/render/report/part.h"

namespace mprofiler::analyzer {

Json page_json_of(const Moment& moment) {
  return {{"process", index_of(moment.process)}, {"position", moment.position}, {"time", moment.time}};
}

Moment resolve_for_process(Analysis& analysis, const MomentSpec& spec, ProcessId process) {
  using Kind = MomentSpec::Kind;
  const ProcessOverview& own = analysis.overview().processes[index_of(process)];
  const uint32_t pid = analysis.trace().process(process).pid;
  if (spec.kind == Kind::peak) return own.peak;
  if (spec.kind == Kind::exit) return own.exit;
  if (spec.kind == Kind::worst) {
    analysis.trace().require_layout(process);
    return own.worst;
  }
  if (spec.kind == Kind::sustained) {
    return analysis.largest_process(pid) == process ? analysis.resolve(spec, pid) : own.sustained;
  }
  const Moment place = spec.kind == Kind::mark ? analysis.resolve_bound(spec, pid) : analysis.resolve(spec);
  return {process, place.position, place.time};
}

Json named_moments_json(Analysis& analysis) {
  constexpr size_t kMostNamedMarks = 1000, kLongestMarkName = 200;
  const Trace& trace = analysis.trace();
  Json named = Json::array();
  const auto add = [&](const std::string& text, const Moment& moment) {
    named.push_back(page_json_of(moment));
    named.back()["text"] = text;
  };
  if (trace.event_count() == 0) return named;
  for (const std::string text : {"sustained", "peak", "worst", "exit"}) {
    if (text == "worst" && trace.why_no_layout(analysis.largest_process())) continue;
    add(text, analysis.resolve(MomentSpec::parse(text)));
  }
  // Of too many marks the last are kept, since a name alone means the last.
  std::map<std::string, uint64_t> seen;
  size_t left = trace.marks().size();
  for (const logformat::Mark& mark : trace.marks()) {
    const uint64_t number = ++seen[mark.name];
    if (left-- > kMostNamedMarks || mark.event_index >= trace.event_count()) continue;
    add(fmt::format("mark:{}#{}", shortened_text(mark.name, kLongestMarkName), number),
        {mark.process, mark.event_index + 1, mark.time});
  }
  return named;
}

Json leads_json(Analysis& analysis, const std::vector<ProcessId>& processes) {
  constexpr size_t kMostLeaders = 24;
  std::map<uint64_t, uint64_t> changes;  // times by position
  for (const ProcessId id : std::span(processes).first(std::min(processes.size(), kMostLeaders))) {
    const ProcessOverview& process = analysis.overview().processes[index_of(id)];
    changes.try_emplace(process.start.position, process.start.time);
    changes.try_emplace(process.exit.position + 1, process.exit.time);
  }
  Json leads = Json::array();
  for (const auto& [position, time] : changes) {
    if (position > analysis.trace().event_count()) break;
    const ProcessId process = analysis.largest_where(std::nullopt, position);
    if (leads.empty() || leads.back()["process"] != index_of(process)) {
      leads.push_back(page_json_of({process, position, time}));
    }
  }
  return leads;
}

}  // namespace mprofiler::analyzer
