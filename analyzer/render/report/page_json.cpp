#include "analyzer/render/report/page_json.h"

#include "analyzer/render/advice.h"
#include "analyzer/render/json.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/remedies.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kLongestSentence = 1000, kMostSentences = 100;

Json sentences_json(const std::vector<std::string>& sentences) {
  Json json = Json::array();
  for (const std::string& sentence : sentences) {
    if (json.size() < kMostSentences) json.push_back(shortened_text(sentence, kLongestSentence));
  }
  return json;
}

Json page_process_json(const Trace& trace, const ProcessOverview& overview) {
  const ProcessId id = overview.start.process;
  const logformat::Process& process = trace.process(id);
  return {{"id", index_of(id)},
          {"pid", process.pid},
          {"name", shortened_text(base_name(process.executable), 60)},
          {"command", shortened_text(quote_command(process.command), 200)},
          {"allocator", shortened_text(process.allocator, 20)},
          {"start", json_of(overview.start, trace)},
          {"exit", json_of(overview.exit, trace)},
          {"peakRss", overview.peak_rss_anon},
          {"peakLive", overview.largest_heap},
          {"isRead", trace.is_read(id)},
          {"whyNoLayout", trace.why_no_layout(id).value_or("")}};
}

Json page_finding_json(const Finding& finding, const Sites& sites) {
  Json overlaps = Json::array();
  for (const Cause cause : finding.overlaps) overlaps.push_back(name_of(cause));
  return {{"site", index_of(finding.site)},
          {"stack", index_of(finding.stack)},
          {"cause", name_of(finding.cause)},
          {"bytes", finding.bytes},
          {"remedy", shortened_text(remedy_for(finding, sites.location(finding.site)), kLongestSentence)},
          {"overlaps", std::move(overlaps)},
          {"liveBlocks", finding.live_blocks},
          {"liveBytes", finding.live_bytes}};
}

Json page_memory_json(const ServiceMemory& memory) {
  return {{"total", memory.total()},
          {"anon", memory.sum(&ProcessShare::anon)},
          {"shared", memory.sum(&ProcessShare::shared)},
          {"file", memory.sum(&ProcessShare::file)},
          {"swap", memory.sum(&ProcessShare::swap)},
          {"processes", memory.sample.processes.size()},
          {"measured", memory.measured},
          {"notes", sentences_json(notes_on(memory))}};
}

}  // namespace

void add_main_json(Part& part, Analysis& analysis, const PageOpening& opening) {
  const Trace& trace = analysis.trace();
  const logformat::RecordingStart& start = trace.start();
  const Overview& overview = analysis.overview();
  Json processes = Json::array();
  for (const ProcessId id : opening.processes) {
    processes.push_back(page_process_json(trace, overview.processes[index_of(id)]));
  }
  std::vector<std::string> extras;
  extras.reserve(start.extras.size());
  for (const logformat::KeyValue& extra : start.extras) extras.push_back(extra.key + " = " + extra.value);

  const Json json = {
      {"version", MPROFILER_VERSION},
      {"served", opening.served},
      {"sections", opening.sections},
      {"command", shortened_text(quote_command(start.command), kLongestSentence)},
      {"directory", shortened_text(start.working_directory, kLongestSentence)},
      {"kernel", shortened_text(start.kernel, kLongestSentence)},
      {"started", start.unix_time / 1'000'000},
      {"duration", trace.duration()},
      {"events", trace.event_count()},
      {"exitStatus", trace.end() && trace.end()->exit_status >= 0 ? Json(trace.end()->exit_status) : Json()},
      {"sampled", trace.quality().sampled},
      {"endedEarly", trace.quality().ended_early},
      {"tracesAllocations", trace.quality().traces_allocations},
      {"inspected", trace.quality().inspected},
      {"labels", sentences_json(trace.quality().labels)},
      {"notices", sentences_json(trace.quality().notices)},
      {"extras", sentences_json(extras)},
      {"allocations", overview.totals.allocations},
      {"allocatedBytes", overview.totals.allocated_bytes},
      {"peakLive", overview.totals.peak_live_bytes},
      {"unfreedBytes", overview.totals.unfreed_bytes},
      {"processCount", trace.processes().size()},
      {"processes", std::move(processes)}};
  part.set_json(json_line(json));
}

void add_moment_json(Part& part, const Analysis& analysis, const Moment& moment, const HeapLayout& heap,
                     const Snapshot* snapshot, const Explanation& explanation) {
  constexpr size_t kMostFindings = 30;
  Json json = json_of(moment, analysis.trace()), findings = Json::array();
  json["liveBytes"] = heap.live_bytes;
  json["liveBlocks"] = heap.live_blocks;
  json["ledger"] = snapshot != nullptr ? json_of(snapshot->usage.ledger) : Json();
  json["afterTrim"] = snapshot != nullptr && snapshot->after_trim ? Json(*snapshot->after_trim) : Json();
  json["afterPurge"] = snapshot != nullptr && snapshot->after_purge ? Json(*snapshot->after_purge) : Json();
  json["notes"] = snapshot != nullptr ? sentences_json(notes_on(*snapshot)) : Json::array();
  json["memory"] = explanation.memory ? page_memory_json(*explanation.memory) : Json();
  json["explained"] = explanation.bytes();
  json["unexplained"] = explanation.unexplained;
  json["ofOneProcess"] = explanation.is_of_one_process;
  for (const Finding& finding :
       std::span(explanation.findings).first(std::min(explanation.findings.size(), kMostFindings))) {
    findings.push_back(page_finding_json(finding, analysis.sites()));
    part.used_ids.sites.push_back(finding.site);
    part.used_ids.stacks.push_back(finding.stack);
  }
  json["findings"] = std::move(findings);
  part.set_json(json_line(json));
}

}  // namespace mprofiler::analyzer
