#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/export/format.h"
#include "analyzer/commands/options.h"

namespace mprofiler::analyzer {
namespace {

void add_export_options(OptionTable& options) {
  std::string names;
  for (const Format& format : all_formats())
    names += fmt::format("{}{}: {}", names.empty() ? "" : ". ", format.name, format.summary);
  options.value("format,f", "F", names).value("output,o", "FILE", "Write here instead of to standard output");
  add_profile_options(options);
  add_trace_options(options);
  for (const Format& format : all_formats()) {
    if (format.add_options) format.add_options(options.section("Options of " + format.name));
  }
  options.section("Other options");
}

Format format_of(const Arguments& arguments) {
  const auto name = arguments.text("format");
  std::string names;
  for (const Format& format : all_formats()) {
    if (format.name == name) return format;
    names += (names.empty() ? "" : ", ") + format.name;
  }
  throw Error(fmt::format("{}; use --format with one of {}",
                          name ? "'" + *name + "' is no format" : "no format is named", names));
}

void run_export(const Arguments& arguments) {
  const Format format = format_of(arguments);
  const auto analysis = open_trace(arguments);
  const ProfileRequest request = profile_request_of(arguments, *analysis);
  if (!format.always_uses_moment) refuse_unused_moment(arguments, request.metric);
  Sink out(arguments.text("output"));
  format.write({*analysis, arguments, request, out});
  out.flush();
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .operands = "TRACE",
          .summary = "The trace in the format of another tool",
          .examples = {"manalyze export tracedata/ --format folded --metric peak -o peak.folded"},
          .add_options = add_export_options,
          .run = run_export};
}

}  // namespace mprofiler::analyzer
