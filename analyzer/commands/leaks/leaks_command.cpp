#include <fmt/core.h>

#include <set>

#include "analyzer/commands/command.h"
#include "analyzer/render/leaks_output.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

void add_leaks_options(OptionTable& options) {
  add_moment_option(options, "sustained");
  add_pid_option(options);
  options.value("top,n", "N", "How many sites, holders and types to list; 0 is all (default: 10, and 100 in JSON)")
      .value("frames", "N", "Frames to show of each stack; 0 is all (default: 6)");
  add_json_option(options);
  add_trace_options(options);
}

void note_other_processes(Analysis& analysis) {
  std::set<uint32_t> pids;
  for (const Scan& scan : all_scans(analysis)) pids.insert(analysis.trace().process(scan.moment.process).pid);
  if (pids.size() < 2) return;
  warn(fmt::format("note: this is one of {}; choose another with --pid, or add all up with `sites --metric leaked`",
                   counted(pids.size(), "process")));
}

void run_leaks(const Arguments& arguments) {
  const bool json = arguments.has("json");
  const size_t top = limit_of(arguments, "top", json ? 100 : 10), frames = limit_of(arguments, "frames", 6);
  const MomentSpec at = moment_of(arguments, "sustained");
  const auto pid = pid_of(arguments);
  const auto analysis = open_trace(arguments);
  if (!has_references(analysis->trace())) refuse_without_references(analysis->trace());
  const LeakRequest request = leak_request_for(*analysis, at, pid);
  const LeakReport report = report_leaks(*analysis, request);
  if (request.is_exact && !is_at(report.scan, request.moment, *analysis)) {
    warn(fmt::format("note: there are no references at {}, so these are the nearest, at {}", at.text(),
                     name_of(report.scan, *analysis)));
  }
  if (!pid) note_other_processes(*analysis);
  print(json ? json_text(json_of(report, *analysis, top)) : leaks_text(report, *analysis, top, frames));
}

}  // namespace

Command leaks_command() {
  return {.name = "leaks",
          .summary = "Unreachable blocks, and who holds the rest",
          .description =
              "Lists the blocks that no pointer leads to, by site, and the variables and stacks that hold the others, "
              "with their growth. The trace must have been recorded with `mprofiler --references`.",
          .examples = {"manalyze leaks tracedata/", "manalyze leaks tracedata/ --at exit --suppressions lsan.supp"},
          .add_options = add_leaks_options,
          .run = run_leaks};
}

}  // namespace mprofiler::analyzer
