#include "analyzer/render/leaks_output.h"
#include "analyzer/render/report/page_json.h"
#include "analyzer/render/report/page_moments.h"
#include "analyzer/render/text.h"

namespace mprofiler::analyzer {
namespace {

constexpr size_t kMostLeakRows = 40, kLongestLeakText = 300;

// `room` counts down the steps that the page may still get.
Json tree_json(const std::vector<HolderStep>& steps, const Sites& sites, size_t& room) {
  Json list = Json::array();
  // A level is whole or absent, so that its bytes add up.
  if (steps.size() > room) return list;
  room -= steps.size();
  for (const HolderStep& step : steps) {
    list.push_back({{"name", shortened_text(describe(step, sites), kLongestLeakText)},
                    {"bytes", step.retained_bytes},
                    {"blocks", step.blocks},
                    {"steps", tree_json(step.steps, sites, room)}});
  }
  return list;
}

}  // namespace

std::string leaks_section_json(Analysis& analysis) {
  constexpr size_t kMostSteps = 2000;
  if (!has_references(analysis.trace())) return "";
  const LeakReport report = report_leaks(analysis, {.moment = usual_moment_for_leaks(analysis, std::nullopt)});
  const Sites& sites = analysis.sites();
  const auto name_at = [&](const Scan& scan) {
    return analysis.trace().quality().inspected ? "" : name_of(scan, analysis);
  };
  Json json = {{"process", describe(analysis.trace().process(report.scan.moment.process))},
               {"moment", page_json_of(report.scan.moment)},
               {"verdict", verdict_of(report, analysis)},
               {"step", shortened_text(step_for_leaks(report, analysis), kLongestLeakText)},
               {"problems", report.problems},
               {"leaksAt", name_at(report.scan_of_leaks)},
               {"holdersAt", name_at(report.scan)},
               {"growthSince", report.growth_since ? name_at(*report.growth_since) : ""},
               {"leakedBytes", report.leaks.bytes},
               {"reachableBytes", report.reachable_bytes},
               {"leaks", Json::array()},
               {"holders", Json::array()}};
  for (const LeakSite& site : report.leaks.sites) {
    if (json["leaks"].size() == kMostLeakRows) break;
    json["leaks"].push_back({{"name", shortened_text(describe(site, sites), kLongestLeakText)},
                             {"bytes", site.bytes},
                             {"blocks", site.blocks},
                             {"note", shortened_text(loss_text(site, sites), kLongestLeakText)},
                             {"steps", Json::array()}});
  }
  size_t room = kMostSteps;
  for (const Holder& holder : report.holders) {
    if (json["holders"].size() == kMostLeakRows) break;
    json["holders"].push_back({{"name", shortened_text(describe(holder), kLongestLeakText)},
                               {"bytes", holder.retained_bytes},
                               {"blocks", holder.retained_blocks},
                               {"note", growth_text(holder)},
                               {"grows", holder.growth && holder.growth->goes_on},
                               {"steps", tree_json(holder.steps, sites, room)}});
  }
  return json_line(json);
}

}  // namespace mprofiler::analyzer
