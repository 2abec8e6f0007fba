#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/render/findings_output.h"
#include "analyzer/render/json.h"
#include "analyzer/render/memory_output.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

void add_snapshot_options(OptionTable& options) {
  add_moment_option(options);
  add_pid_option(options);
  options.value("since", "MOMENT", "Measure growth from this moment (default: halfway to --at, in events)")
      .value("top,n", "N", "How many findings, sites and regions to list; 0 is all (default: 10, and 100 in JSON)")
      .value("frames", "N", "Frames to show of each stack; 0 is all (default: 8)");
  add_json_option(options);
  add_trace_options(options);
}

Whose whose_findings(const Arguments& arguments) { return pid_of(arguments) ? Whose::process : Whose::service; }

Moment start_of_growth(const Arguments& arguments, Analysis& analysis, const Moment& moment) {
  const auto spec = arguments.parsed("since", MomentSpec::parse);
  if (!spec) return analysis.halfway_to(moment);
  const Moment since = analysis.resolve_bound(*spec, analysis.trace().process(moment.process).pid);
  if (since.position > moment.position) throw Error("--since is later than --at");
  return analysis.nearest_layout({moment.process, since.position, since.time});
}

// A program may have no heap of malloc at all, and its memory still has causes.
void explain_without_heap(Analysis& analysis, const Moment& moment, const Arguments& arguments,
                          const CausesWanted& wanted) {
  const Trace& trace = analysis.trace();
  const Explanation explanation = explain_memory(analysis, moment, whose_findings(arguments));
  if (!arguments.has("json")) {
    return print(memory_text(explanation) + "No ledger, since no heap was found.\n" +
                 causes_text(explanation, nullptr, analysis, wanted) +
                 processes_text(explanation, {}, trace, wanted.top));
  }
  Json result = json_of(trace.quality());
  result["layout_unknown"] = trace.why_no_layout(moment.process).value_or("");
  result.update(json_of(explanation, nullptr, analysis, wanted.top));
  print(json_text(result));
}

void run_snapshot(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? 100 : 10);
  const size_t frames = limit_of(arguments, "frames", 8);
  const MomentSpec spec = moment_of(arguments);
  const auto analysis = open_trace(arguments);
  const Trace& trace = analysis->trace();
  if (trace.quality().inspected && trace.quality().complete && has_service_samples(trace)) {
    const Moment only = fullest_moment(*analysis, pid_of(arguments));
    if (trace.why_no_layout(only.process)) return explain_without_heap(*analysis, only, arguments, {top, frames});
  }
  const Moment asked = analysis->resolve(spec, pid_of(arguments));
  const Moment moment = analysis->nearest_layout(asked);
  if (moment.position != asked.position && !trace.quality().inspected) {
    warn(fmt::format("note: the heap was not read at {}, so this is the nearest reading, at {}",
                     format_duration(asked.time), format_duration(moment.time)));
  }

  const Moment since = start_of_growth(arguments, *analysis, moment);
  const bool has_growth = !trace.is_read(moment.process) || since.position < moment.position;
  std::vector<SiteGrowth> earlier;
  analysis->visit(
      has_growth ? std::vector{since, moment} : std::vector{moment}, [&](size_t index, const HeapLayout& heap) {
        if (has_growth && index == 0) {
          earlier = holdings_of(*analysis, heap, assign_blame(heap, *analysis, since.time));
          return;
        }
        Snapshot snapshot = take_snapshot(*analysis, moment, heap);
        snapshot.gaps = classify_gaps(heap, snapshot.usage);
        if (has_growth) add_growth(snapshot, since, earlier, holdings_of(*analysis, heap, snapshot.blame));
        const Explanation explanation = explain_memory(*analysis, moment, heap, &snapshot, whose_findings(arguments));
        if (!json) return print(snapshot_text(snapshot, explanation, heap, *analysis, top, frames));
        Json result = json_of(snapshot, *analysis, top);
        result.update(json_of(explanation, &snapshot, *analysis, top));
        print(json_text(result));
      });
}

}  // namespace

Command snapshot_command() {
  return {.name = "snapshot",
          .summary = "Ledger, blame, remedies and layout at one moment",
          .description =
              "Splits one process's anonymous RSS at one moment, and names the lines of code behind the memory of all "
              "processes. The "
              "process is --pid, else the one that set the mark, else the largest.",
          .examples = {"manalyze snapshot tracedata/ --at worst",
                       "manalyze snapshot tracedata/ --at mark:steady --since mark:warm --json"},
          .add_options = add_snapshot_options,
          .run = run_snapshot};
}

}  // namespace mprofiler::analyzer
