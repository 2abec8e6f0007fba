#include "analyzer/render/findings_output.h"

#include <fmt/core.h>

#include <set>

#include "analyzer/render/json.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/python_output.h"
#include "analyzer/render/reading_output.h"
#include "analyzer/render/remedies.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

void add_details(Json& json, const Finding& finding) {
  json["processes"] = finding.processes;
  if (finding.is_of_objects) json["types"] = finding.types;
  if (!finding.types.empty()) json["type"] = finding.types.front();
  if (finding.cause == Cause::live_data) json["growth"] = finding.growth ? Json(finding.growth->bytes) : Json();
  if (finding.cause == Cause::not_purged) {
    constexpr const char* kWhen[] = {"unknown", "never", "with_later_calls", "after_delay", "never"};
    json["returned"] = kWhen[static_cast<size_t>(finding.purging)];
  }
  if (finding.cause == Cause::huge_pages) {
    json["asked_by"] = finding.variety == Variety::asked_by_program     ? "program"
                       : finding.variety == Variety::asked_by_allocator ? "allocator"
                                                                        : "system";
  }
  if (finding.cause == Cause::thread_stacks)
    json.update({{"thread_count", finding.count}, {"unjoined", finding.unjoined}});
  if (finding.cause == Cause::mapping)
    json["runtime"] = finding.variety == Variety::runtime_heap ? Json(finding.name) : Json();
  if (finding.cause == Cause::file_pages) json.update({{"dirty", finding.dirty}, {"locked", finding.locked}});
  if (finding.cause == Cause::file_pages || finding.cause == Cause::shared_memory) json["path"] = finding.name;
}

std::string evidence_text(const Finding& finding, const Snapshot* snapshot, const Analysis& analysis) {
  const Sites& sites = analysis.sites();
  std::string text =
      snapshot != nullptr && is_blamed(finding.cause) ? whereabouts_text(finding, *snapshot, analysis) : "";
  if (finding.neighbour && finding.live_blocks != 0 && !finding.already_freed) {
    text +=
        fmt::format("{} ({}), {} old{}. ", counted(finding.live_blocks, "live block"), format_size(finding.live_bytes),
                    format_duration(finding.mean_age), finding.live_blocks == 1 ? "" : " on average");
  }
  if (finding.neighbour) {
    text += fmt::format("The freed blocks next to them came from {} and lived {}. ",
                        sites.describe(finding.neighbour->site), format_duration(finding.neighbour->mean_lifetime));
  }
  std::string causes;
  for (const Cause cause : finding.overlaps) append_listed(causes, name_of(cause), " and ");
  return causes.empty() ? text : text + "Overlaps with " + causes + ": the savings do not add up.";
}

// To follow a count of blocks.
std::string holder_text(const Finding& holding, const Sites& sites) {
  const uint64_t size = sites.location(holding.site).size_class;
  if (size == 0) return "from " + sites.describe(holding.site) + types_text(holding, sites.location(holding.site));
  if (sites.location(holding.site).has_symbol) return "of " + sites.describe(holding.site);
  if (holding.is_of_objects) return fmt::format("of {} B, type {}", size, sites.location(holding.site).python_type);
  if (size <= logformat::kLargestExactClass) return fmt::format("of {} B", format_count(size));
  return fmt::format("of {}{}", holding.live_blocks > 1 ? "about " : "",
                     format_size(holding.live_bytes / holding.live_blocks));
}

std::string title_of(const Finding& finding, const Analysis& analysis) {
  if (finding.site == SiteId::unknown && finding.threshold != 0)
    return "a freed block of " + format_size(finding.threshold);
  const Location& site = analysis.sites().location(finding.site);
  const bool has_path =
      !site.is_stand_in && (finding.cause == Cause::file_pages || finding.cause == Cause::shared_memory);
  return describe(site) + types_text(finding, site) +
         (has_path && !finding.name.starts_with("/dev/zero") ? ", of " + finding.name : "") +
         (finding.processes > 1 ? ", in " + counted(finding.processes, "process") : "");
}

std::string stacks_text(const Finding& finding, const Analysis& analysis, size_t indent, size_t frames) {
  if (finding.stack == StackId::none || analysis.sites().location(finding.site).is_stand_in) return "";
  std::string text = stack_text(finding.stack, analysis, indent, frames);
  if (frames == 0 || finding.released_by == StackId::none) return text;
  return text + "     Freed\n" + stack_text(finding.released_by, analysis, indent, frames);
}

// Where the sizes vary, none of them stands out, and the first few would seem to be all.
std::string spread_waste_text(const Snapshot& snapshot, size_t listed, uint64_t listed_bytes) {
  const uint64_t waste = snapshot.usage.ledger.waste();
  const uint64_t unlisted = minus_or_zero(waste, snapshot.blame.unblamed + listed_bytes);
  if (!snapshot.is_read || unlisted < std::max(waste / 4, kNotable)) return "";
  return wrap_paragraph(
      fmt::format("{} {} of waste is spread over {}.", listed == 0 ? "The" : "Another", format_size(unlisted),
                  counted(minus_or_zero(snapshot.blame.findings.size(), listed), "smaller finding")),
      2);
}

}  // namespace

Json json_of(const Finding& finding, const Snapshot* snapshot, const Analysis& analysis) {
  const auto arena = arena_of(finding, analysis.stacks());
  Json overlaps = Json::array();
  for (const Cause cause : finding.overlaps) overlaps.push_back(name_of(cause));
  Json json = json_of(analysis.sites().location(finding.site));
  json.update({{"bytes", finding.bytes},
               {"cause", name_of(finding.cause)},
               {"remedy", remedy_for(finding, analysis.sites().location(finding.site))},
               {"overlaps", overlaps},
               {"live_blocks", finding.live_blocks},
               {"live_bytes", finding.live_bytes},
               {"mean_age", arena ? Json() : Json(finding.mean_age)},
               {"arenas", finding.arenas},
               {"survivors", finding.survivors},
               {"neighbour", Json()}});
  if (const auto& neighbour = finding.neighbour) {
    json["neighbour"] = json_of(neighbour->location);
    json["neighbour"]["mean_lifetime"] = neighbour->mean_lifetime;
  }
  if (finding.cause == Cause::blocks_trim) json["already_freed"] = finding.already_freed;
  if (finding.cause == Cause::left_holes) json["by_realloc"] = finding.by_realloc;
  if (finding.cause == Cause::raised_threshold) {
    json.update({{"threshold", finding.threshold}, {"release_stack", json_of(finding.released_by, analysis.stacks())}});
  }
  add_details(json, finding);
  if (arena && snapshot != nullptr) {
    json.update({{"arena", *arena}, {"threads", threads_json(*snapshot, *arena)}});
  }
  json["stack"] = json_of(finding.stack, analysis.stacks());
  return json;
}

Json json_of(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis, size_t top) {
  Json findings = Json::array();
  for (const Finding& finding : explanation.findings) {
    if (findings.size() < top)
      findings.push_back(json_of(finding, explanation.is_of_one_process ? snapshot : nullptr, analysis));
  }
  return {{"memory", explanation.memory ? json_of(*explanation.memory, analysis.trace()) : Json()},
          {"findings", std::move(findings)},
          {"unexplained", explanation.unexplained}};
}

std::string causes_text(const Explanation& explanation, const Snapshot* snapshot, const Analysis& analysis,
                        const CausesWanted& wanted) {
  constexpr size_t kIndent = 5;
  const uint64_t least = std::max(explanation.bytes() / 50, kNotable);
  const uint64_t waste = snapshot != nullptr ? snapshot->usage.ledger.waste() : 0;
  const uint64_t least_waste =
      wanted.small_waste ? std::max({waste / 100, explanation.bytes() / 1000, kSmallestPage}) : least;
  std::string text;
  size_t listed = 0, listed_waste = 0;
  uint64_t listed_waste_bytes = 0;
  std::set<std::pair<Cause, Variety>> explained_without_site;
  for (const Finding& finding : explanation.findings) {
    if (listed == wanted.top) break;
    if (finding.cause == Cause::live_data || finding.bytes < (is_blamed(finding.cause) ? least_waste : least)) continue;
    listed_waste += is_blamed(finding.cause) ? 1 : 0;
    listed_waste_bytes += is_blamed(finding.cause) ? finding.bytes : 0;
    text += fmt::format("{:>3}. {}  {}  {}\n", ++listed, format_size(finding.bytes), name_of(finding.cause),
                        title_of(finding, analysis));
    // The remedy is the same for each size, and for each library.
    const Location& site = analysis.sites().location(finding.site);
    const bool is_size = site.size_class != 0;
    if (listed > wanted.explained) continue;
    if ((!is_size && !site.is_stand_in) || explained_without_site.emplace(finding.cause, finding.variety).second) {
      text += wrap_paragraph(remedy_for(finding, site), kIndent);
    }
    if (const std::string evidence =
            evidence_text(finding, explanation.is_of_one_process ? snapshot : nullptr, analysis);
        wanted.with_evidence && !evidence.empty() && (wanted.frames != 0 || listed == 1 || is_size)) {
      text += wrap_paragraph(evidence, kIndent);
    }
    if (!is_size) text += stacks_text(finding, analysis, kIndent + 2, wanted.frames);
  }
  if (snapshot != nullptr) text += spread_waste_text(*snapshot, listed_waste, listed_waste_bytes);
  if (explanation.unexplained >= least) {
    text += wrap_paragraph(fmt::format("{} ({}) is unexplained.", format_size(explanation.unexplained),
                                       format_share(explanation.unexplained, explanation.bytes())),
                           2);
  }
  return text.empty() ? "" : (explanation.stacks_are_estimated ? "\nCauses (an estimate)\n" : "\nCauses\n") + text;
}

std::string live_data_text(const Explanation& explanation, const Analysis& analysis, size_t top) {
  uint64_t live = 0;
  for (const Finding& finding : explanation.findings) live += finding.cause == Cause::live_data ? finding.bytes : 0;
  if (live < (analysis.trace().quality().inspected ? kNotable / 4 : std::max(kNotable, explanation.bytes() / 5)))
    return "";
  Table table{"rrrll"};
  size_t rows = 0;
  for (const Finding& holding : explanation.findings) {
    if (holding.cause != Cause::live_data) continue;
    if (holding.bytes < live / 100 || rows++ == top) break;
    const auto& growth = holding.growth;
    table.add({format_size(holding.bytes), format_share(holding.bytes, live), counted(holding.live_blocks, "block"),
               holder_text(holding, analysis.sites()),
               !growth ? ""
               : growth->bytes == 0
                   ? "no growth"
                   : fmt::format("{} since {}", format_size_change(growth->bytes), format_duration(growth->since))});
  }
  return rows == 0 ? "\nLive data is spread widely: no site or size has a hundredth of it.\n"
                   : "\nLive data\n" + table.text();
}

}  // namespace mprofiler::analyzer
