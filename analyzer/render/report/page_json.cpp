#include "analyzer/render/report/page_json.h"

#include "analyzer/render/advice.h"
#include "analyzer/render/json.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/opening.h"
#include "analyzer/render/remedies.h"
#include "analyzer/render/report/page_moments.h"
#include "analyzer/render/report/result_columns.h"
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
          {"start", page_json_of(overview.start)},
          {"peak", page_json_of(overview.peak)},
          {"worst", page_json_of(overview.worst)},
          {"exit", page_json_of(overview.exit)},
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
          {"processes", finding.processes},
          {"liveBlocks", finding.live_blocks},
          {"liveBytes", finding.live_bytes}};
}

Json page_memory_json(const ServiceMemory& memory) {
  constexpr size_t kMostShares = 50;
  std::vector<ProcessShare> largest = memory.sample.processes;
  std::ranges::stable_sort(largest, std::greater(), &ProcessShare::pss);
  Json shares = Json::array();
  for (const ProcessShare& share : std::span(largest).first(std::min(largest.size(), kMostShares))) {
    shares.push_back({{"process", index_of(share.process)}, {"pss", share.pss()}, {"private", share.private_bytes}});
  }
  // As in the summary, a control group without a limit is not worth its note, which is the first.
  std::vector<std::string> notes = notes_on(memory);
  if (const auto group = filled_cgroup(memory); group && group->limit == 0) notes.erase(notes.begin());
  return {{"total", memory.total()},
          {"anon", memory.sum(&ProcessShare::anon)},
          {"shared", memory.sum(&ProcessShare::shared)},
          {"file", memory.sum(&ProcessShare::file)},
          {"swap", memory.sum(&ProcessShare::swap)},
          {"processes", memory.sample.processes.size()},
          {"shares", std::move(shares)},
          {"measured", memory.measured},
          {"notes", sentences_json(notes)}};
}

Json page_opening_json(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis) {
  const auto opening = opening_of(explanation, snapshot, nullptr, analysis, {});
  if (!opening) return {};
  const auto checked = opening_of(explanation, snapshot, nullptr, analysis, {.is_checked = true});
  Json kinds = Json::array();
  for (const FindingKind& kind : opening->kinds) {
    kinds.push_back({{"name", kind.name()}, {"cause", name_of(kind.largest->cause)}, {"bytes", kind.bytes}});
  }
  return {{"subject", shortened_text(opening->subject, kLongestSentence)},
          {"total", opening->total},
          {"what", shortened_text(opening->what, kLongestSentence)},
          {"step", shortened_text(opening->step, kLongestSentence)},
          {"stepAfterReplays", checked ? shortened_text(checked->step, kLongestSentence) : ""},
          {"kinds", std::move(kinds)}};
}

Json page_explanation_json(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis,
                           UsedIds& used_ids) {
  constexpr size_t kMostFindings = 30;
  Json findings = Json::array();
  for (const Finding& finding :
       std::span(explanation.findings).first(std::min(explanation.findings.size(), kMostFindings))) {
    findings.push_back(page_finding_json(finding, analysis.sites()));
    used_ids.sites.push_back(finding.site);
    used_ids.stacks.push_back(finding.stack);
  }
  return {{"opening", page_opening_json(explanation, snapshot, analysis)},
          {"explained", explanation.bytes()},
          {"unexplained", explanation.unexplained},
          {"ofOneProcess", explanation.is_of_one_process},
          {"findings", std::move(findings)}};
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
  // The first label says that the trace has no end. The page has a better way to show that it is still to come.
  std::vector<std::string> labels = trace.quality().labels;
  if (trace.quality().cut_short && trace.recording_state() == RecordingState::under_way) labels.erase(labels.begin());

  const Json json = {
      {"version", MPROFILER_VERSION},
      {"opensOneProcess", opening.opens_one_process},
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
      {"labels", sentences_json(labels)},
      {"notices", sentences_json(trace.quality().notices)},
      {"extras", sentences_json(extras)},
      {"allocations", overview.totals.allocations},
      {"allocatedBytes", overview.totals.allocated_bytes},
      {"peakLive", overview.totals.peak_live_bytes},
      {"unfreedBytes", overview.totals.unfreed_bytes},
      {"processCount", trace.processes().size()},
      {"processes", std::move(processes)},
      {"barePids", bare_pids(trace)},
      {"named", named_moments_json(analysis)},
      {"leads", leads_json(analysis, opening.processes)}};
  part.set_json(json_line(json));
}

void add_moment_json(Part& part, Analysis& analysis, const Moment& moment, const HeapLayout& heap,
                     const Snapshot* snapshot, const Explanation& explanation) {
  Json json = page_json_of(moment);
  json["liveBytes"] = heap.live_bytes;
  json["liveBlocks"] = heap.live_blocks;
  json["liveObjects"] = heap.objects.live_blocks;
  json["ledger"] = snapshot != nullptr ? json_of(snapshot->usage.ledger) : Json();
  json["afterTrim"] = snapshot != nullptr && snapshot->after_trim ? Json(*snapshot->after_trim) : Json();
  json["afterPurge"] = snapshot != nullptr && snapshot->after_purge ? Json(*snapshot->after_purge) : Json();
  json["notes"] = snapshot != nullptr ? sentences_json(notes_on(*snapshot)) : Json::array();
  json["memory"] = explanation.memory ? page_memory_json(*explanation.memory) : Json();
  json["explanation"] = page_explanation_json(explanation, snapshot, analysis, part.used_ids);
  json["ownExplanation"] = Json();
  if (!explanation.is_of_one_process) {
    constexpr size_t kOwnStacks = 4000;
    const Explanation own = explain_memory(analysis, moment, heap, snapshot, Whose::process);
    json["ownExplanation"] = page_explanation_json(own, snapshot, analysis, part.used_ids);
    add_profile_columns(part, own.resident, analysis, kOwnStacks, "own.");
  }
  part.set_json(json_line(json));
}

}  // namespace mprofiler::analyzer
