#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/render/json.h"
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

Moment start_of_growth(const Arguments& arguments, Analysis& analysis, const Moment& moment) {
  const Trace& trace = analysis.trace();
  const uint64_t start = analysis.overview().processes[index_of(moment.process)].start.position;
  const uint64_t halfway = minus_or_zero(std::min(start, moment.position) / 2 + moment.position / 2, 1);
  const MomentSpec spec =
      arguments.parsed("since", MomentSpec::parse).value_or(MomentSpec{MomentSpec::Kind::event, halfway});
  Moment since = analysis.resolve_bound(spec, trace.process(moment.process).pid);
  if (since.position > moment.position && arguments.has("since")) throw Error("--since is later than --at");
  return {moment.process, std::min(since.position, moment.position), since.time};
}

void run_snapshot(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? 100 : 10);
  const size_t frames = limit_of(arguments, "frames", 8);
  const MomentSpec spec = moment_of(arguments);
  const auto analysis = open_trace(arguments);
  const Moment asked = analysis->resolve(spec, pid_of(arguments));
  const Moment moment = analysis->nearest_layout(asked);
  const Trace& trace = analysis->trace();
  if (moment.position != asked.position && !trace.quality().inspected) {
    warn(fmt::format("note: the heap was not read at {}, so this is the nearest reading, at {}",
                     format_duration(asked.time), format_duration(moment.time)));
  }

  const Moment since = analysis->nearest_layout(start_of_growth(arguments, *analysis, moment));
  const bool has_growth = !trace.is_read(moment.process) || since.position < moment.position;
  std::vector<SiteGrowth> earlier;
  analysis->visit(has_growth ? std::vector{since, moment} : std::vector{moment}, [&](size_t index,
                                                                                     const HeapLayout& heap) {
    if (has_growth && index == 0) {
      earlier = holdings_of(*analysis, heap, assign_blame(heap, *analysis, since.time));
      return;
    }
    Snapshot snapshot = take_snapshot(*analysis, moment, heap);
    snapshot.gaps = classify_gaps(heap, snapshot.usage);
    if (has_growth) add_growth(snapshot, since, earlier, holdings_of(*analysis, heap, snapshot.blame));
    print(json ? json_text(json_of(snapshot, *analysis, top)) : snapshot_text(snapshot, heap, *analysis, top, frames));
  });
}

}  // namespace

Command snapshot_command() {
  return {.name = "snapshot",
          .summary = "Ledger, blame, remedies and layout at one moment",
          .description =
              "Splits one process's anonymous RSS at one moment, and blames its waste on lines of code. The "
              "process is --pid, else the one that set the mark, else the largest.",
          .examples = {"manalyze snapshot tracedata/ --at worst",
                       "manalyze snapshot tracedata/ --at mark:steady --since mark:warm --json"},
          .add_options = add_snapshot_options,
          .run = run_snapshot};
}

}  // namespace mprofiler::analyzer
