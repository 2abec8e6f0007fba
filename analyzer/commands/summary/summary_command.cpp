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

void run_summary(const Arguments& arguments, bool with_report) {
  const auto pid = pid_of(arguments);
  const auto analysis = open_trace(arguments, {.prints_labels = !arguments.has("json")});
  if (pid) analysis->require_pid(pid);
  // The report shares the summary's pass over the trace.
  std::optional<PageData> report;
  if (with_report) report.emplace(*analysis, kStacksInFile);
  const Summary summary = summarize(*analysis, pid, report ? report->observers() : std::vector<Observer*>());
  print(arguments.has("json") ? json_text(json_of(summary, *analysis)) : summary_text(summary, *analysis));
  if (report) write_report(*report, analysis->trace(), arguments.has("json"));
}

Command make_summary_command(bool with_report) {
  return {.name = "summary",
          .summary = "A short diagnosis: the ledger at the worst moment, its causes, and totals",
          .examples = {"manalyze summary tracedata/", "manalyze summary tracedata/ --json"},
          .add_options =
              [](OptionTable& options) {
                add_pid_option(options);
                add_json_option(options);
                add_trace_options(options);
              },
          .run = [with_report](const Arguments& arguments) { run_summary(arguments, with_report); }};
}

}  // namespace

Command summary_command() { return make_summary_command(false); }
Command summary_with_report_command() { return make_summary_command(true); }

}  // namespace mprofiler::analyzer
