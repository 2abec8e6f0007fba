#include "analyzer/advice/advice_output.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "analyzer/render/json.h"
#include "analyzer/render/remedies.h"
#include "analyzer/render/table.h"
#include "analyzer/render/text.h"
#include "analyzer/whatif/saved_result.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer::advice {
namespace {

constexpr size_t kIndent = 5;

std::string as_sentence(std::string clause) {
  clause.front() = absl::ascii_toupper(clause.front());
  return clause + '.';
}

std::string purge_call_of(const Allocator& allocator) {
  return allocator.facts.has_trim ? "malloc_trim(0)" : allocator.facts.purge_call;
}

std::string sites_text(const Remedy& remedy, const Sites& sites) {
  std::string text;
  for (const Finding& finding : remedy.findings) {
    append_listed(text, sites.describe(finding.site), &finding == &remedy.findings.back() ? " and " : ", ");
  }
  return text;
}

// What to type or change, as a clause.
std::string action_of(const Remedy& remedy, const Advice& advice, const Sites& sites) {
  std::string variables, action;
  for (const auto& [name, value] : remedy.environment)
    append_listed(variables, name + '=' + quote_command({value}), " ");
  if (!remedy.findings.empty()) {
    action = fmt::format("give the blocks of {} {}", sites_text(remedy, sites),
                         remedy.findings.size() == 1 ? "a pool of their own" : "a pool for each site");
  }
  if (!variables.empty()) append_listed(action, "run it with " + variables, ", and ");
  if (remedy.with_trim || remedy.kind == Remedy::Kind::call) {
    append_listed(action, fmt::format("call {} after freeing much memory", purge_call_of(*advice.allocator)), ", and ");
  }
  return action;
}

// Another way to the same end, where a pool is not the most natural one.
std::string alternative_to_pool(const Finding& finding) {
  if (finding.variety == Variety::own_pages) return "Allocating only the size that is needed does as much.";
  if (finding.variety == Variety::size_class) return "Asking for a size that is a size class does as much.";
  if (finding.variety == Variety::unfit_holes) return "Reusing the blocks does as much.";
  if (finding.cause == Cause::raised_threshold) return "For a large block, that means mmap in place of malloc.";
  if (finding.by_realloc) return "Reserving the final size from the start does as much.";
  return "";
}

std::string text_of(const Remedy& remedy, const Advice& advice, const Sites& sites) {
  if (!remedy.cost && !remedy.findings.empty()) {
    const Finding& finding = remedy.findings.front();
    return fmt::format("At {}: {}", sites.describe(finding.site), remedy_for(finding, sites.location(finding.site)));
  }
  std::string text = as_sentence(action_of(remedy, advice, sites));
  const auto add = [&](const std::string& sentence) {
    if (!sentence.empty()) text += ' ' + sentence;
  };
  if (const Allocator* other = remedy.replacement) {
    add(fmt::format("That replaces {} with {}, from the package {}.", advice.allocator->facts.name, other->facts.name,
                    other->facts.package));
  }
  if (remedy.findings.size() == 1) add(alternative_to_pool(remedy.findings.front()));
  if (remedy.with_trim || (!remedy.findings.empty() && !remedy.environment.empty())) add("The saving needs both.");
  std::ranges::for_each(remedy.cautions, add);
  return text;
}

std::string saving_text(const Remedy& remedy) {
  return (remedy.is_checked ? "" : "up to ") + format_size(remedy.saves);
}

std::string cost_text(const Remedy& remedy, const Advice& advice) {
  constexpr int64_t kFewFaults = 500, kLittleTime = 2'000'000;
  if (!remedy.cost) return "";
  const Remedy::Cost& cost = *remedy.cost;
  std::string text;
  if (cost.page_faults > kFewFaults) append_listed(text, format_count(cost.page_faults) + " more page faults");
  if (cost.allocator_time > kLittleTime)
    append_listed(text, format_duration(cost.allocator_time) + " more in the allocator");
  if (!text.empty()) text += " in a run of " + format_duration(advice.moment.time);
  if (cost.purge_time != 0) append_listed(text, format_duration(cost.purge_time) + " for the call", "; ");
  if (cost.peak_rss_anon > static_cast<int64_t>(std::max(advice.least, advice.rss_anon / 10))) {
    append_listed(text, fmt::format("a peak that is {} higher", format_size(cost.peak_rss_anon)), "; ");
  }
  return text.empty() ? "The replay shows no cost in time or page faults." : "It costs " + text + '.';
}

const char* name_of(Remedy::Kind kind) {
  return kind == Remedy::Kind::setting ? "setting" : kind == Remedy::Kind::call ? "call" : "code";
}

std::string verdict_of(const Advice& advice, const Sites& sites) {
  const bool has_checked = std::ranges::any_of(advice.remedies, &Remedy::is_checked);
  std::string text;
  if (!advice.why_unchecked.empty()) {
    text = fmt::format("No saving could be checked: {}. {}", advice.why_unchecked, advice.how_to_check);
  } else if (advice.replays == 0) {
    text = "Nothing helps in the heap: it has too little waste for a setting, a trim or a pool to save any.";
  } else if (!has_checked) {
    text = fmt::format("{} {}, no setting, allocator, trim or pool was shown to save {}.",
                       advice.remedies.empty() ? "Nothing helps: in" : "In", counted(advice.replays, "replay"),
                       format_size(advice.least));
  }
  if (const auto& live = advice.largest_live_data; live && advice.remedies.empty()) {
    text += fmt::format(" The most live data, {}, is from {}; `manalyze leaks` tells whether it is a leak.",
                        format_size(live->bytes), sites.describe(live->site));
  }
  return text;
}

std::string remedies_text(const Advice& advice, const Sites& sites, size_t most) {
  std::string text;
  for (size_t index = 0; index < std::min(advice.remedies.size(), most); ++index) {
    const Remedy& remedy = advice.remedies[index];
    text += fmt::format("{:>3}. Saves {} ({}, {})\n", index + 1, saving_text(remedy), name_of(remedy.kind),
                        remedy.is_checked ? "checked by replay" : "not checked");
    text += wrap_paragraph(text_of(remedy, advice, sites) + ' ' + cost_text(remedy, advice), kIndent);
  }
  return text;
}

Json json_of(const Remedy& remedy, const Advice& advice, const Sites& sites) {
  Json json = {{"text", text_of(remedy, advice, sites)},
               {"kind", name_of(remedy.kind)},
               {"saves", remedy.saves},
               {"checked", remedy.is_checked},
               {"environment", remedy.environment},
               {"with_trim", remedy.with_trim},
               {"cost", Json()},
               {"sites", Json::array()}};
  if (const auto& cost = remedy.cost) {
    json["cost"] = {{"allocator_ns", cost->allocator_time},
                    {"page_faults", cost->page_faults},
                    {"peak_rss_anon", cost->peak_rss_anon},
                    {"call_ns", cost->purge_time},
                    {"text", cost_text(remedy, advice)}};
  }
  for (const Finding& finding : remedy.findings)
    json["sites"].push_back(analyzer::json_of(sites.location(finding.site)));
  if (!remedy.findings.empty()) json.update(Json(json["sites"].front()));
  return json;
}

}  // namespace

std::string advice_text(const Advice& advice, const Analysis& analysis) {
  const Trace& trace = analysis.trace();
  const std::string when = trace.quality().inspected
                               ? ""
                               : fmt::format(" at {} ({})", advice.moment_name, format_duration(advice.moment.time));
  std::string text = fmt::format("Advice for {}{}, with {} of anonymous RSS\n",
                                 describe(trace.process(advice.moment.process)), when, format_size(advice.rss_anon));
  if (!advice.remedies.empty()) text += '\n' + remedies_text(advice, analysis.sites(), SIZE_MAX);
  std::string remarks;
  if (const std::string verdict = verdict_of(advice, analysis.sites()); !verdict.empty())
    remarks = wrap_paragraph(verdict);
  if (advice.remedies.size() > 1) remarks += "Each remedy stands alone, and their savings may overlap.\n";
  for (const std::string& note : advice.notes) remarks += wrap_paragraph(note);
  return remarks.empty() ? text : text + '\n' + remarks;
}

std::string short_advice_text(const Advice& advice, const Analysis& analysis) {
  const bool doubts_glibc = !advice.other_glibc.empty() && advice.allocator->facts.is_in_libc;
  const std::string doubt = doubts_glibc ? wrap_paragraph(advice.other_glibc) : "";
  if (first_step_of(advice, analysis).empty()) {
    return advice.replays == 0 || std::ranges::any_of(advice.remedies, &Remedy::is_checked)
               ? ""
               : "Replays show that no setting, other allocator, trim or pool helps.\n" + doubt;
  }
  const size_t more = advice.remedies.size() - 1;
  return fmt::format("\nWhat to do{}\n{}{}", more == 0 ? "" : fmt::format("; `manalyze advise` lists {} more", more),
                     remedies_text(advice, analysis.sites(), 1), doubt);
}

std::string first_step_of(const Advice& advice, const Analysis& analysis) {
  if (advice.remedies.empty() || !advice.remedies.front().is_checked) return "";
  const Remedy& remedy = advice.remedies.front();
  const std::string action = remedy.replacement != nullptr
                                 ? fmt::format("run it with {} as below", remedy.replacement->facts.name)
                                 : action_of(remedy, advice, analysis.sites());
  return fmt::format("{}, which saves {}", action, saving_text(remedy));
}

Json json_of(const Advice& advice, const Analysis& analysis) {
  Json remedies = Json::array();
  for (const Remedy& remedy : advice.remedies) remedies.push_back(json_of(remedy, advice, analysis.sites()));
  Json moment = analyzer::json_of(advice.moment, analysis.trace());
  moment["name"] = advice.moment_name;
  return {{"recording", whatif::recording_id(analysis.trace())},
          {"moment", std::move(moment)},
          {"rss_anon", advice.rss_anon},
          {"remedies", std::move(remedies)},
          {"replays", advice.replays},
          {"why_unchecked", text_or_null(advice.why_unchecked)},
          {"verdict", verdict_of(advice, analysis.sites())},
          {"notes", advice.notes}};
}

void save_advice(const Advice& advice, const Analysis& analysis) {
  try {
    whatif::save_result(analysis.trace(), "advice", json_text(json_of(advice, analysis)));
  } catch (const Error& error) {
    warn(std::string("warning: the report will not show this advice: ") + error.what());
  }
}

}  // namespace mprofiler::analyzer::advice
