#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/render/table.h"

namespace mprofiler::analyzer {
namespace {

struct Format {
  const char *name, *summary;
  void (*write)(const Export&);
};

constexpr Format kFormats[] = {{"csv", "tables for DuckDB, ClickHouse and Spark", export_csv},
                               {"folded", "one stack a line, for flame graph tools", export_folded},
                               {"massif", "for ms_print and Massif-Visualizer", export_massif},
                               {"perfetto", "counters and marks as trace-event JSON", export_perfetto},
                               {"pprof", "for pprof, Pyroscope and Parca", export_pprof},
                               {"prism", "waits as Prism's CSV files, in the folder -o", export_prism},
                               {"svg", "an interactive flame graph", export_svg}};

void add_export_options(OptionTable& options) {
  std::string names;
  for (const Format& format : kFormats) append_listed(names, fmt::format("{}: {}", format.name, format.summary), ". ");
  options.value("format,f", "F", names).value("output,o", "FILE", "Write here instead of to standard output");
  add_profile_options(options);
  add_trace_options(options);
  options.section("Options of csv")
      .value("table", "T",
             "allocations (default), stacks, profile (default with --metric), timeline, processes; or all, into the "
             "folder that -o names");
  options.section("Options of massif")
      .value("time-unit", "UNIT", "ms (default), or B for bytes allocated and freed, which suits short runs");
  options.section("Options of perfetto")
      .value("timeline-points", "N", "How many points the heap's tracks have, also in csv (default: 1000)");
  options.section("Other options");
}

Format format_of(const Arguments& arguments) {
  const auto name = arguments.text("format");
  std::string names;
  for (const Format& format : kFormats) {
    if (name == format.name) return format;
    append_listed(names, format.name);
  }
  throw Error(fmt::format("{}; use --format with one of {}",
                          name ? "'" + *name + "' is not a format" : "no format was given", names));
}

void run_export(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const auto analysis = open_trace(arguments);
  const ProfileRequest request = profile_request_of(arguments, *analysis);
  // pprof has the live bytes at --at beside any metric.
  if (format.write != export_pprof) refuse_unused_moment(arguments, request.metric);
  Sink out(arguments.text("output"));
  format.write({*analysis, arguments, request, out});
  out.flush();
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "The trace in the format of another tool",
          .examples = {"manalyze export tracedata/ --format folded --metric peak -o peak.folded"},
          .add_options = add_export_options,
          .run = run_export};
}

}  // namespace mprofiler::analyzer
