#include "analyzer/advice/advice_output.h"
#include "analyzer/advice/advise.h"
#include "analyzer/commands/command.h"
#include "analyzer/render/json.h"
#include "analyzer/render/report/report_file.h"
#include "analyzer/render/text.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

void write_report(PageData& report, const Trace& trace, bool quietly) {
  const std::string folder = trace.output_folder();
  try {
    make_folder(folder);
    print(report_html(report, {}), folder + "/report.html");
  } catch (const Error& error) {
    return warn(std::string("warning: no report: ") + error.what() + "; try `manalyze report TRACE -o FILE`");
  }
  if (!quietly) print("\nReport: " + printable(folder) + "/report.html\n");
}

// The summary stands without it, so a failure only warns.
std::optional<advice::Advice> quick_advice(const Summary& summary, Analysis& analysis) try {
  constexpr uint64_t kPatience = 10'000'000'000;
  if (!summary.snapshot) return std::nullopt;
  std::optional<advice::Advice> advice =
      advice::advise(analysis, *summary.snapshot, summary.explanation, {}, kPatience);
  if (advice) save_advice(*advice, analysis);
  return advice;
} catch (const Error& error) {
  warn(std::string("warning: the savings were not checked: ") + error.what());
  return std::nullopt;
}

void run_summary(const Arguments& arguments, bool with_report) {
  const auto pid = pid_of(arguments);
  const MomentSpec at = moment_of(arguments, "sustained");
  const auto analysis = open_trace(arguments, {.prints_labels = !arguments.has("json")});
  if (pid) analysis->require_pid(pid);
  // The report shares the summary's pass over the trace.
  std::optional<PageData> report;
  if (with_report) report.emplace(*analysis, kStacksInFile);
  const Summary summary = summarize(*analysis, pid, report ? report->observers() : std::vector<Observer*>(), at);
  const std::optional<advice::Advice> advice = with_report ? quick_advice(summary, *analysis) : std::nullopt;
  if (arguments.has("json")) {
    Json json = json_of(summary, *analysis);
    if (advice) json["remedies"] = json_of(*advice, *analysis)["remedies"];
    print(json_text(json));
  } else {
    print(summary_text(summary, *analysis,
                       {.is_full = arguments.has("full"),
                        .is_checked = advice && advice->why_unchecked.empty(),
                        .first_step = advice ? first_step_of(*advice, *analysis) : "",
                        .advice = advice ? short_advice_text(*advice, *analysis) : ""}));
  }
  if (report) write_report(*report, analysis->trace(), arguments.has("json"));
}

Command make_summary_command(bool with_report) {
  return {.name = "summary",
          .summary = "A short diagnosis: how much memory, what it is, and what to do first",
          .examples = {"manalyze summary tracedata/", "manalyze summary tracedata/ --json"},
          .add_options =
              [](OptionTable& options) {
                add_moment_option(options, "sustained");
                add_pid_option(options);
                options.flag("full", "Go beyond one screen: evidence, more findings, top sites and counters");
                add_json_option(options);
                add_trace_options(options);
              },
          .run = [with_report](const Arguments& arguments) { run_summary(arguments, with_report); }};
}

}  // namespace

Command summary_command() { return make_summary_command(false); }
Command summary_with_report_command() { return make_summary_command(true); }

}  // namespace mprofiler::analyzer
