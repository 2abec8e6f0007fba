#include <fmt/core.h>

#include "analyzer/commands/check/verdict.h"
#include "analyzer/render/figure_output.h"
#include "analyzer/render/remedies.h"
#include "analyzer/render/table.h"
#include "analyzer/render/xml.h"

namespace mprofiler::analyzer::check {
namespace {

using Status = Outcome::Status;
using Cells = std::vector<std::string>;

std::string headline(const Verdict& verdict) {
  const size_t all = verdict.outcomes.size(), failed = verdict.count(Status::failed);
  const size_t unsupported = verdict.count(Status::unsupported), improved = verdict.count(Status::improved);
  const char* checks = all == 1 ? "check" : "checks";
  if (unsupported != 0) {
    return fmt::format("NO VERDICT: {} of {} {} could not be evaluated{}", unsupported, all, checks,
                       failed == 0 ? "" : fmt::format(", and {} failed", failed));
  }
  if (failed != 0) return fmt::format("FAILED: {} of {} {}", failed, all, checks);
  return fmt::format("PASSED: {} {}{}", all, checks, improved == 0 ? "" : fmt::format(", {} improved", improved));
}

Table outcome_table(const Verdict& verdict) {
  constexpr const char* kResults[] = {"ok", "improved", "FAILED", "unknown"};
  Table table{"llrrrrl", {{"result", "metric", "baseline", "now", "change", "limit", "at"}}};
  for (const Outcome& outcome : verdict.outcomes) {
    const auto cell = [&](std::optional<double> value) { return value ? format_value(outcome.unit(), *value) : ""; };
    const bool has_limit = outcome.kind == Outcome::Kind::budget || outcome.baseline;
    table.rows.push_back(
        {kResults[static_cast<size_t>(outcome.status)], outcome.budget.name(), cell(outcome.baseline),
         cell(outcome.value),
         outcome.value && outcome.baseline ? format_change(outcome.unit(), *outcome.baseline, *outcome.value) : "",
         has_limit ? cell(outcome.budget.limit) : "", outcome.moment});
  }
  for (size_t column = table.alignments.size(); column-- > 0;) {
    if (!std::all_of(table.rows.begin() + 1, table.rows.end(), [&](const Cells& row) { return row[column].empty(); })) {
      continue;
    }
    table.alignments.erase(column, 1);
    for (Cells& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

Table site_table(const Outcome& outcome) {
  const Unit unit = outcome.site_unit();
  const std::string heading = outcome.unit() == Unit::ratio ? "site of waste" : "site";
  Table table = outcome.sites_compared ? Table{"rrrl", {{"change", "baseline", "now", heading}}}
                                       : Table{"rl", {{"now", heading}}};
  for (const SiteChange& site : outcome.sites) {
    Cells row;
    if (outcome.sites_compared) {
      row = {format_change(unit, site.before, site.after),
             (site.before_is_bound ? "at most " : "") + format_value(unit, site.before)};
    }
    row.push_back(format_value(unit, site.after));
    row.push_back(describe(site, outcome.status == Status::failed));
    table.rows.push_back(row);
  }
  return table;
}

// What to do about a failure; empty if the sites say it all.
std::string advice_on(const Outcome& outcome) {
  if (outcome.status != Status::failed) return "";
  if (!outcome.sites.empty()) return remedy_for(outcome.sites[0]);
  return "No single site stands out; `manalyze diff` on two traces shows every change.";
}

// The outcomes that get a paragraph: failures, then gains.
std::vector<const Outcome*> notable_outcomes(const Verdict& verdict) {
  std::vector<const Outcome*> notable;
  for (const Status status : {Status::failed, Status::improved}) {
    for (const Outcome& outcome : verdict.outcomes) {
      if (outcome.status == status) notable.push_back(&outcome);
    }
  }
  return notable;
}

// The unsupported outcomes, one sentence for each reason, and the notes.
std::vector<std::string> closing_sentences(const Verdict& verdict) {
  std::map<std::string, std::string> names_by_reason;
  for (const Outcome& outcome : verdict.outcomes) {
    if (outcome.status == Status::unsupported) append_listed(names_by_reason[outcome.reason], outcome.budget.name());
  }
  std::vector<std::string> sentences = verdict.notes;
  for (const auto& [reason, names] : names_by_reason)
    sentences.push_back(fmt::format("Cannot check {}: {}", names, reason));
  return sentences;
}

// The first row of these tables is the heading.
std::string plain_table(const Table& table) { return table.rows.size() > 1 ? table.text() : ""; }

std::string plain_details(const Outcome& outcome, const std::string& advice) {
  return outcome_sentence(outcome) + '\n' + plain_table(site_table(outcome)) +
         (advice.empty() ? "" : wrap_paragraph(advice, 2));
}

// Entities, unlike backslashes and code spans, mean the same inside a table and out of it. What starts a bare link is
// broken up too.
std::string markdown_text(std::string_view text) {
  const auto is_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string safe;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool is_markup = std::string_view("\\`*[]<>&|~#$@").find(letter) != text.npos ||
                           (letter == '_' && !(is_word(at - 1) && is_word(at + 1))) ||
                           text.substr(at).starts_with("://") || (letter == '.' && text.substr(0, at).ends_with("www"));
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string markdown_table(const Table& table) {
  if (table.rows.size() <= 1) return "";
  std::string text = "\n";
  for (const Cells& row : table.rows) {
    for (const std::string& cell : row) text += "| " + (cell == "FAILED" ? "**FAILED**" : markdown_text(cell)) + ' ';
    text += "|\n";
    if (&row != table.rows.data()) continue;
    for (const char alignment : table.alignments) text += alignment == 'r' ? "|--:" : "|---";
    text += "|\n";
  }
  return text;
}

std::string xml_lines(std::string_view text) {
  std::string safe;
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    safe += xml_text(text.substr(0, end)) + '\n';
  }
  return safe;
}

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

std::string outcome_sentence(const Outcome& outcome) {
  const Unit unit = outcome.unit();
  const std::string name = outcome.budget.name();
  if (outcome.status == Status::unsupported || !outcome.value)
    return fmt::format("Cannot check {}: {}", name, outcome.reason);
  const auto [value, limit] = format_apart(unit, *outcome.value, outcome.budget.limit);
  if (!outcome.baseline) {
    return fmt::format("{} is {}, {} its budget of {}.", name, value,
                       outcome.status == Status::failed ? "over" : "within", limit);
  }
  const auto [before, after] = format_apart(unit, *outcome.baseline, *outcome.value);
  const std::string change = format_change(unit, *outcome.baseline, *outcome.value);
  if (outcome.status == Status::improved)
    return fmt::format("{} improved from {} to {} ({}).", name, before, after, change);
  return fmt::format("{} {} from {} to {} ({}); the limit is {}.", name,
                     outcome.status == Status::failed ? "grew" : "went", before,
                     value.size() > after.size() ? value : after, change, limit);
}

std::string verdict_text(const Verdict& verdict) {
  std::string text = plain_table(outcome_table(verdict));
  std::set<std::string> advised;
  for (const Outcome* outcome : notable_outcomes(verdict)) {
    const std::string advice = advice_on(*outcome);
    text += '\n' + plain_details(*outcome, advised.insert(advice).second ? advice : "");
  }
  if (!text.empty()) text += '\n';
  for (const std::string& sentence : closing_sentences(verdict)) text += wrap_paragraph(sentence);
  return verdict.outcomes.empty() ? text : text + headline(verdict) + '\n';
}

std::string verdict_markdown(const Verdict& verdict) {
  std::string text = fmt::format("### Memory of {}\n", markdown_text(verdict.title));
  if (!verdict.outcomes.empty())
    text += fmt::format("\n**{}**\n{}", headline(verdict), markdown_table(outcome_table(verdict)));
  std::set<std::string> advised{""};
  for (const Outcome* outcome : notable_outcomes(verdict)) {
    text += '\n' + markdown_text(outcome_sentence(*outcome)) + '\n' + markdown_table(site_table(*outcome));
    if (const std::string advice = advice_on(*outcome); advised.insert(advice).second) {
      text += '\n' + markdown_text(advice) + '\n';
    }
  }
  for (const std::string& sentence : closing_sentences(verdict)) text += '\n' + markdown_text(sentence) + '\n';
  return text + '\n';
}

std::string verdict_junit(const Verdict& verdict) {
  const std::string title = xml_text(verdict.title);
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}")", verdict.outcomes.size(),
                                         verdict.count(Status::failed), verdict.count(Status::unsupported));
  std::string text = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"{1}\" {0} skipped=\"0\">\n",
      counts, title);
  for (const Outcome& outcome : verdict.outcomes) {
    const char* kind = outcome.kind == Outcome::Kind::budget ? "budget" : "baseline";
    const char* element = outcome.status == Status::failed        ? "failure"
                          : outcome.status == Status::unsupported ? "error"
                                                                  : "system-out";
    const std::string attributes = outcome.status < Status::failed ? ""
                                                                   : fmt::format(R"( type="{}" message="{}")", kind,
                                                                                 xml_text(outcome_sentence(outcome)));
    text += fmt::format("    <testcase classname=\"{}\" name=\"{} within its {}\" time=\"0\">\n", title,
                        xml_text(outcome.budget.name()), kind);
    text += fmt::format("      <{0}{1}>{2}</{0}>\n    </testcase>\n", element, attributes,
                        xml_lines(plain_details(outcome, advice_on(outcome))));
  }
  std::string notes;
  for (const std::string& note : verdict.notes) notes += xml_text(note) + '\n';
  if (!notes.empty()) text += "    <system-out>" + notes + "</system-out>\n";
  return text + "  </testsuite>\n</testsuites>\n";
}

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
