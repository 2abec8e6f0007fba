#include "analyzer/commands/command.h"
#include "analyzer/render/json.h"
#include "analyzer/render/text.h"

namespace mprofiler::analyzer {
namespace {

void add_history_options(OptionTable& options) {
  add_span_options(options);
  options.value("points", "N", "How many evenly spaced points to compute (default: 500)");
  add_json_option(options);
  add_trace_options(options);
}

void run_history(const Arguments& arguments) {
  const auto analysis = open_trace(arguments);
  const Scope scope = scope_of(arguments, *analysis);
  const ProcessId process = analysis->largest_process(scope.pid);
  analysis->trace().require_layout(process);
  HistoryOptions options{.from = scope.from.position, .to = scope.to.position};
  options.at_readings = analysis->trace().is_read(process);
  options.points = arguments.integer("points", 1, 100'000).value_or(options.points);
  const History history = build_history(*analysis, process, options);
  print(arguments.has("json") ? json_text(json_of(history, *analysis)) : history_text(history, *analysis));
}

}  // namespace

Command history_command() {
  return {.name = "history",
          .summary = "The ledger and ratios over time, their peaks, and the calls that grew brk",
          .examples = {"manalyze history tracedata/", "manalyze history tracedata/ --from 1s --to 2s --json"},
          .add_options = add_history_options,
          .run = run_history};
}

}  // namespace mprofiler::analyzer
