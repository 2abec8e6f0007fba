#include "analyzer/render/report/page_json.h"

#include <nlohmann/json.hpp>

#include "analyzer/render/advice.h"
#include "analyzer/render/json.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kLongestSentence = 1000, kMostSentences = 100;

[[gnu::noinline]] void put(Json& object, const char* key, Json value) { object[key] = std::move(value); }

void set_page_json(Part& part, const Json& json) {
  part.set_json(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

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
  Json json;
  put(json, "id", index_of(id));
  put(json, "pid", process.pid);
  put(json, "name", shortened_text(base_name(process.executable), 60));
  put(json, "command", shortened_text(quote_command(process.command), 200));
  put(json, "allocator", shortened_text(process.allocator, 20));
  put(json, "start", json_of(overview.start, trace));
  put(json, "exit", json_of(overview.exit, trace));
  put(json, "peakRss", overview.peak_rss_anon);
  put(json, "peakLive", overview.largest_heap);
  put(json, "whyNoLayout", trace.why_no_layout(id).value_or(""));
  return json;
}

Json page_finding_json(const Finding& finding, const Sites& sites) {
  Json json, overlaps = Json::array();
  for (const Cause cause : finding.overlaps) overlaps.push_back(name_of(cause));
  put(json, "site", index_of(finding.site));
  put(json, "stack", index_of(finding.stack));
  put(json, "cause", name_of(finding.cause));
  put(json, "bytes", finding.bytes);
  put(json, "remedy", shortened_text(remedy_for(finding, sites.location(finding.site)), kLongestSentence));
  put(json, "overlaps", std::move(overlaps));
  put(json, "liveBlocks", finding.live_blocks);
  put(json, "liveBytes", finding.live_bytes);
  return json;
}

}  // namespace

void add_main_json(Part& part, Analysis& analysis, const PageOpening& opening) {
  const Trace& trace = analysis.trace();
  const logformat::RecordingStart& start = trace.start();
  const Overview& overview = analysis.overview();
  Json json, processes = Json::array();
  for (const ProcessId id : opening.processes) {
    processes.push_back(page_process_json(trace, overview.processes[index_of(id)]));
  }
  std::vector<std::string> extras;
  extras.reserve(start.extras.size());
  for (const logformat::KeyValue& extra : start.extras) extras.push_back(extra.key + " = " + extra.value);

  put(json, "version", MPROFILER_VERSION);
  put(json, "served", opening.served);
  put(json, "sections", opening.sections);
  put(json, "command", shortened_text(quote_command(start.command), kLongestSentence));
  put(json, "directory", shortened_text(start.working_directory, kLongestSentence));
  put(json, "kernel", shortened_text(start.kernel, kLongestSentence));
  put(json, "started", start.unix_time / 1'000'000);
  put(json, "duration", trace.duration());
  put(json, "events", trace.event_count());
  put(json, "exitStatus", trace.end() && trace.end()->exit_status >= 0 ? Json(trace.end()->exit_status) : Json());
  put(json, "sampled", trace.quality().sampled);
  put(json, "tracesAllocations", trace.quality().traces_allocations);
  put(json, "labels", sentences_json(trace.quality().labels));
  put(json, "notices", sentences_json(trace.quality().notices));
  put(json, "extras", sentences_json(extras));
  put(json, "allocations", overview.totals.allocations);
  put(json, "allocatedBytes", overview.totals.allocated_bytes);
  put(json, "peakLive", overview.totals.peak_live_bytes);
  put(json, "unfreedBytes", overview.totals.unfreed_bytes);
  put(json, "processCount", trace.processes().size());
  put(json, "processes", std::move(processes));
  set_page_json(part, json);
}

void add_moment_json(Part& part, const Analysis& analysis, const Moment& moment, const HeapLayout& heap,
                     const Snapshot* snapshot) {
  constexpr size_t kMostFindings = 30;
  Json json = json_of(moment, analysis.trace()), findings = Json::array();
  put(json, "liveBytes", heap.live_bytes);
  put(json, "liveBlocks", heap.live_blocks);
  put(json, "ledger", snapshot != nullptr ? json_of(snapshot->usage.ledger) : Json());
  put(json, "afterTrim", snapshot != nullptr && snapshot->after_trim ? Json(*snapshot->after_trim) : Json());
  put(json, "notes", snapshot != nullptr ? sentences_json(notes_on(*snapshot)) : Json::array());
  for (size_t rank = 0; snapshot != nullptr && rank < std::min(snapshot->blame.findings.size(), kMostFindings);
       ++rank) {
    const Finding& finding = snapshot->blame.findings[rank];
    findings.push_back(page_finding_json(finding, analysis.sites()));
    part.mentions.sites.push_back(finding.site);
    part.mentions.stacks.push_back(finding.stack);
  }
  put(json, "findings", std::move(findings));
  set_page_json(part, json);
}

}  // namespace mprofiler::analyzer
