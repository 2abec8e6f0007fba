#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <filesystem>

#include "analyzer/commands/check/verdict.h"
#include "analyzer/commands/command.h"
#include "analyzer/commands/text_file.h"
#include "analyzer/references/scans.h"
#include "analyzer/render/figure_output.h"
#include "analyzer/replay/service_memory.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace check {
namespace {

void add_check_options(OptionTable& options) {
  options.section("What must hold")
      .value("max", "METRIC[@SITE]=LIMIT",
             "A budget; may repeat. METRIC is waste, rss_anon, live, overhead, pinned, retained, other, untouched, "
             "live_bytes, free_ratio, fragmentation_ratio or impact_score at --at; total, shared or resident, of all "
             "processes at --at; or peak, unfreed, bytes, calls, "
             "temporary, leaked, cpu, off-cpu or faults. SITE is a pattern for a function, a file or FILE:LINE")
      .value("budgets", "FILE",
             "Budgets and the settings at, from, to, compare, tolerance and alloc-fn, as KEY = VALUE lines")
      .value("baseline", "FILE", "Fail if a metric has grown since this baseline")
      .value("save-baseline", "FILE", "Write this run's baseline")
      .value(
          "compare", "METRIC,...",
          "The metrics to compare with the baseline; `default` is waste, peak and unfreed and, at a mark or the exit, "
          "rss_anon, live and shared; also leaked, if both runs have references")
      .value("tolerance", "[METRIC=]T",
             "Allowed growth, as a percentage or an amount; a metric fails only if it exceeds both; may repeat "
             "(default: 10% and 1M)")
      .section("What is measured");
  add_moment_option(options,
                    "the baseline's moment; for a new baseline, the last mark; otherwise where each metric is largest");
  add_scope_options(options);
  add_trace_options(options);
  options.section("Output").value("format,f", "F", "text, json, junit or markdown");
  add_json_option(options);
  options.value("output,o", "FILE", "Write here instead of to standard output")
      .value("junit", "FILE", "Also write JUnit XML here")
      .value("markdown", "FILE", "Also write Markdown here")
      .value("title", "TEXT", "The check's name in JUnit XML and Markdown (default: the program's)")
      .value("top,n", "N", "How many sites to name for a metric; 0 is all (default: 5)");
}

void for_each_value(const Arguments& arguments, const std::string& option, FunctionRef<void(const std::string&)> use) {
  for (const std::string& value : arguments.all(option)) {
    try {
      use(value);
    } catch (const Error& error) {
      throw Error(fmt::format("--{}: {}", option, error.what()));
    }
  }
}

// Suppressions are not taken from the baseline: one that was withdrawn must stop hiding its leak.
Rules rules_of(const Arguments& arguments, const std::optional<Baseline>& baseline) {
  Rules rules;
  if (baseline) rules.view = baseline->conditions.view;
  for (const std::string& path : arguments.all("budgets")) rules.read_file(path);
  for (const char* key : {"at", "from", "to", "compare", "tolerance", "alloc-fn"}) {
    for_each_value(arguments, key, [&](const std::string& value) { rules.set(key, value); });
  }
  for_each_value(arguments, "max", [&](const std::string& value) { rules.add(Budget::parse(value)); });
  rules.view.pid = pid_of(arguments);
  rules.view.source = source_of(arguments).value_or(rules.view.source);
  std::ranges::copy(read_wrappers(arguments.all("alloc-fn-file")), std::back_inserter(rules.wrappers));
  std::ranges::copy(read_suppressions(arguments.all("suppressions")), std::back_inserter(rules.suppressions));
  if (baseline && rules.wrappers.empty()) rules.wrappers = baseline->conditions.wrappers;
  return rules;
}

std::string format_of_check(const Arguments& arguments) {
  std::string format = arguments.text("format").value_or(arguments.has("json") ? "json" : "text");
  if (format != "text" && format != "json" && format != "junit" && format != "markdown") {
    throw Error(fmt::format("--format: '{}' is not a format; use text, json, junit or markdown", format));
  }
  if (arguments.has("json") && format != "json") throw Error("--json and --format " + format + " exclude each other");
  return format;
}

Conditions conditions_of(const Rules& rules, const Trace& trace) {
  const auto sorted = [](const std::vector<std::string>& words) {
    std::set<std::string> unique;
    for (const std::string& word : words) unique.insert(printable(word));
    return std::vector<std::string>(unique.begin(), unique.end());
  };
  std::vector<std::string> names;
  for (const logformat::Process& process : trace.processes()) {
    names.emplace_back(trim(process.allocator + ' ' + (process.allocator == "glibc" ? process.libc_version : "")));
  }
  return {rules.view, sorted(rules.wrappers), sorted(rules.suppressions), absl::StrJoin(sorted(names), ", ")};
}

// A baseline has every figure but those of stack samples and `resident`, so that a later check can choose.
std::set<Figure> figures_for(const Rules& rules, bool compares, bool saves) {
  std::set<Figure> figures = compares || saves ? rules.compared() : std::set<Figure>();
  for (const Budget& budget : rules.budgets()) figures.insert(budget.figure);
  for (const Figure figure : all_figures()) {
    if (saves && !is_of_samples(figure) && figure != Figure::resident) figures.insert(figure);
  }
  return figures;
}

void save_baseline(const Arguments& arguments, const Rules& rules, const Measurement& measurement, const Trace& trace,
                   Verdict& verdict) {
  const std::string path = arguments.text("save-baseline").value_or("");
  bool is_known = true;
  for (const Figure figure : rules.compared()) {
    const std::string doubt = doubt_text(measurement.at(figure), trace);
    is_known &= doubt.empty();
    if (doubt.empty() || arguments.has("baseline")) continue;
    verdict.outcomes.push_back({.status = Outcome::Status::unsupported, .budget = {figure}, .reason = doubt});
  }
  if (!is_known) return verdict.note("No baseline is saved.");
  std::error_code missing;
  if (!verdict.passed() && std::filesystem::equivalent(path, arguments.text("baseline").value_or(""), missing)) {
    return verdict.note("The baseline stays as it was. To accept this run, use --save-baseline without --baseline.");
  }
  std::set<Figure> with_sites = rules.compared();
  with_sites.insert({Figure::waste, Figure::calls});
  Baseline::of(measurement, conditions_of(rules, trace), with_sites).save(path);
  verdict.note(fmt::format("Saved the baseline {}.", printable(path)));
}

// The worst moment may be a passing one, such as the middle of freeing a batch, and then hides waste that stays.
void prefer_last_mark(const Trace& trace, View& view, Verdict& verdict) {
  if (view.at || trace.marks().empty()) return;
  view.at = {MomentSpec::Kind::mark, 0, trace.marks().back().name};
  verdict.note(fmt::format("The ledger is taken at {}, the last mark; --at names another moment.", view.at->text()));
}

void note_on_run(const Trace& trace, const Measurement& measurement, Verdict& verdict) {
  if (const auto& end = trace.end(); end && end->exit_status > 0) {
    verdict.note(fmt::format("The program ended with status {}, perhaps before its work was done.", end->exit_status));
  }
  if (trace.quality().ended_early && !trace.quality().inspected)
    verdict.note("The recording ended before the program did.");
  for (const auto& [figure, reading] : measurement) {
    if (!reading.profile || reading.profile->suppressed == 0) continue;
    verdict.note(fmt::format("Suppressions leave {} out of {}.",
                             format_value(Unit::bytes, static_cast<double>(reading.profile->suppressed)),
                             name_of(figure)));
  }
}

std::string title_of(const Arguments& arguments, const Trace& trace) {
  const std::vector<std::string>& command = trace.start().command;
  return printable(
      arguments.text("title").value_or(command.empty() ? "the process" : std::string(base_name(command[0]))));
}

void write_verdict(const Arguments& arguments, const std::string& format, const Verdict& verdict, const Trace& trace) {
  const auto write = [&](const std::string& wanted, std::optional<std::string> path) {
    print(wanted == "json"       ? verdict_json(verdict, trace.quality())
          : wanted == "junit"    ? verdict_junit(verdict)
          : wanted == "markdown" ? verdict_markdown(verdict)
                                 : verdict_text(verdict),
          std::move(path));
  };
  write(format, arguments.text("output"));
  for (const char* also : {"junit", "markdown"}) {
    if (arguments.has(also)) write(also, arguments.text(also));
  }
}

// Whether a function behaves like a wrapper can differ between runs, and a verdict on a site must not.
std::vector<std::string> sites_to_keep(const Rules& rules, bool has_baseline) {
  const bool names_site =
      std::ranges::any_of(rules.budgets(), [](const Budget& budget) { return !budget.site.empty(); });
  return has_baseline || names_site ? std::vector<std::string>{"*"} : std::vector<std::string>();
}

void run_check(const Arguments& arguments) {
  const std::string format = format_of_check(arguments);
  const size_t top = limit_of(arguments, "top", 5);
  const std::vector<std::string>& operands = arguments.operands();
  if (operands.size() != 1) throw Error("one trace is expected; see --help");
  std::optional<Baseline> baseline;
  if (const auto path = arguments.text("baseline")) baseline = Baseline::load(*path);
  Rules rules = rules_of(arguments, baseline);
  const bool saves = arguments.has("save-baseline");
  if (!baseline && !saves) {
    if (rules.budgets().empty()) throw Error("there is nothing to check; give a budget, --baseline or --save-baseline");
    if (arguments.has("compare") || arguments.has("tolerance"))
      throw Error("--compare and --tolerance need --baseline");
  }

  const auto analysis =
      open_trace(operands[0], arguments,
                 {.more_wrappers = rules.wrappers,
                  .more_suppressions = rules.suppressions,
                  .more_kept_sites = sites_to_keep(rules, baseline || saves),
                  // Released budgets and baselines did not measure Python's own heap, so it must not fail them.
                  .leaves_out_objects = rules.view.source != Scope::Source::objects});
  const Trace& trace = analysis->trace();
  rules.is_for_inspection = trace.quality().inspected;
  // What a baseline did not measure cannot fail it.
  rules.knows_shared = has_service_samples(trace) && (!baseline || baseline->figures.contains(Figure::shared));
  rules.knows_leaked = has_references(trace) && (!baseline || baseline->figures.contains(Figure::leaked));
  Verdict verdict{title_of(arguments, trace)};
  if (saves && !baseline) prefer_last_mark(trace, rules.view, verdict);
  const Measurement measurement = measure(*analysis, rules.view, figures_for(rules, baseline.has_value(), saves));
  const Checker checker(*analysis, measurement, baseline ? &*baseline : nullptr, top);
  if (baseline) {
    note_differences(baseline->conditions, conditions_of(rules, trace), verdict);
    if (rules.skips_rss()) verdict.note("RSS is not compared, because it is repeatable only at a mark or at exit.");
    for (const Figure figure : rules.compared()) checker.compare(figure, rules.tolerance_of(figure), verdict);
  }
  for (const Budget& budget : rules.budgets()) checker.limit(budget, verdict);
  if (!rules.view.at && !trace.quality().inspected && std::ranges::any_of(verdict.outcomes, [](const Outcome& outcome) {
        return is_of_service(outcome.budget.figure);
      })) {
    verdict.note(
        "The memory of all processes is that of its largest sample, so a brief peak can be missed. At a mark, it is "
        "exact.");
  }
  note_on_run(trace, measurement, verdict);
  if (saves) save_baseline(arguments, rules, measurement, trace, verdict);
  write_verdict(arguments, format, verdict, trace);

  const auto unsupported = std::ranges::find(verdict.outcomes, Outcome::Status::unsupported, &Outcome::status);
  if (unsupported != verdict.outcomes.end()) throw Unsupported(outcome_sentence(*unsupported));
  if (!verdict.passed()) throw CheckFailed();
}

}  // namespace
}  // namespace check

Command check_command() {
  return {.name = "check",
          .summary = "A verdict for CI, against a baseline or budgets",
          .description =
              "Compares a trace with a baseline, budgets or both, and names the sites behind a failure. Exits with 0 "
              "if every check passes, with 1 if one fails, and with 3 if the trace cannot support a metric.",
          .examples = {"manalyze check tracedata/ --at mark:steady --save-baseline memory.json",
                       "manalyze check tracedata/ --baseline memory.json --junit memory.xml",
                       "manalyze check tracedata/ --max waste=8M --max 'unfreed@handle_*=0'"},
          .add_options = check::add_check_options,
          .run = check::run_check};
}

}  // namespace mprofiler::analyzer
