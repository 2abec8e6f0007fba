#include "analyzer/commands/check/verdict_output.h"
#include "analyzer/render/figure_output.h"

namespace mprofiler::analyzer::check {
namespace {

Json outcome_json(const Outcome& outcome) {
  constexpr const char* kStatuses[] = {"passed", "improved", "failed", "unsupported"};
  const Unit unit = outcome.unit();
  const bool is_budget = outcome.kind == Outcome::Kind::budget;
  Json json;
  json["metric"] = name_of(outcome.budget.figure);
  json["site"] = text_or_null(outcome.budget.site);
  json["kind"] = is_budget ? "budget" : "baseline";
  json["status"] = kStatuses[static_cast<size_t>(outcome.status)];
  json["unit"] = name_of(unit);
  json["value"] = value_json(unit, outcome.value);
  json["baseline"] = value_json(unit, outcome.baseline);
  json["limit"] = is_budget || outcome.baseline ? value_json(unit, outcome.budget.limit) : Json();
  json["at"] = text_or_null(outcome.moment);
  json["message"] = outcome_sentence(outcome);
  return json;
}

}  // namespace

std::string verdict_json(const Verdict& verdict, const Quality& quality) {
  Json json = json_of(quality);
  json["passed"] = verdict.passed();
  for (const char* list : {"findings", "improvements", "checks"}) json[list] = Json::array();
  for (const Outcome& outcome : verdict.outcomes) {
    Json entry = outcome_json(outcome);
    json["checks"].push_back(entry);
    if (outcome.status == Outcome::Status::passed) continue;
    Json& sites = entry["sites"] = Json::array();
    for (const SiteChange& site : outcome.sites) {
      sites.push_back(site_change_json(site, outcome.site_unit(), outcome.sites_compared));
    }
    json[outcome.status == Outcome::Status::improved ? "improvements" : "findings"].push_back(std::move(entry));
  }
  json["notes"] = verdict.notes;
  return json_text(json);
}

}  // namespace mprofiler::analyzer::check
