#include "analyzer/advice/advice_output.h"
#include "analyzer/advice/advise.h"
#include "analyzer/commands/command.h"
#include "analyzer/commands/replay_options.h"

namespace mprofiler::analyzer {
namespace {

advice::Advice advise_at(Analysis& analysis, const Moment& asked, Whose whose, const whatif::RunOptions& options) {
  if (analysis.trace().why_no_layout(asked.process)) {
    return advice::advise_without_layout(analysis, asked, explain_memory(analysis, asked, whose));
  }
  const Moment moment = analysis.nearest_layout(asked);
  std::optional<Snapshot> snapshot;
  Explanation explanation;
  analysis.visit({moment}, [&](size_t, const HeapLayout& heap) {
    explanation =
        explain_memory(analysis, moment, heap, &snapshot.emplace(take_snapshot(analysis, moment, heap)), whose);
  });
  return advice::advise(analysis, snapshot.value(), explanation, options).value();
}

void run_advise(const Arguments& arguments) {
  const whatif::RunOptions options = run_options_of(arguments);
  const MomentSpec spec = moment_of(arguments, "sustained");
  const auto pid = pid_of(arguments);
  const auto analysis = open_trace(arguments);
  const advice::Advice advice =
      advise_at(*analysis, analysis->resolve(spec, pid), pid ? Whose::process : Whose::service, options);
  save_advice(advice, *analysis);
  print(arguments.has("json") ? json_text(json_of(advice, *analysis)) : advice_text(advice, *analysis));
}

}  // namespace

Command advise_command() {
  return {.name = "advise",
          .summary = "What to do, ranked, with each saving measured by replay",
          .description =
              "Derives changes from the findings: settings, another allocator, a trim or purge, and pools for the "
              "blamed sites. It replays the recorded calls with each, and with combinations, and lists the few that "
              "save most. A figure that no replay can check reads \"up to\".",
          .examples = {"manalyze advise tracedata/", "manalyze advise tracedata/ --at mark:steady --json"},
          .add_options =
              [](OptionTable& options) {
                add_moment_option(options, "sustained");
                add_pid_option(options);
                add_run_options(options);
                add_json_option(options);
                add_trace_options(options);
              },
          .run = run_advise};
}

}  // namespace mprofiler::analyzer
