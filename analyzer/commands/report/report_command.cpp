#include "analyzer/commands/command.h"
#include "analyzer/render/report/report_file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

void run_report(const Arguments& arguments) {
  ReportOptions options;
  options.max_size = arguments.size("max-size").value_or(options.max_size);
  if (options.max_size < 256 * kKiB) throw Error("--max-size: the page needs at least 256KiB");
  const auto analysis = open_trace(arguments);
  PageData data(*analysis, std::clamp<uint64_t>(options.max_size / 500, 500, kStacksInFile), arguments.has("pid"));
  analysis->replay(data.observers());
  options.chosen = chosen_moments(arguments, *analysis);

  const std::string html = report_html(data, options);
  const std::string folder = analysis->trace().output_folder();
  if (!arguments.has("output")) make_folder(folder);
  const std::string path = arguments.text("output").value_or(folder + "/report.html");
  print(html, path);
  if (path != "-") print("Report: " + printable(path) + '\n');
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .summary = "One HTML file with the findings, timeline, heap map and flame graphs",
          .description =
              "Writes a page that opens offline. To stay small, it keeps full detail at peaks, marks and the moments "
              "that --at names, and says where it has less. `manalyze serve` has full detail everywhere.",
          .examples = {"manalyze report tracedata/ -o report.html", "manalyze report tracedata/ --at 2.5s --at 4s"},
          .add_options =
              [](OptionTable& options) {
                options
                    .value("output,o", "FILE",
                           "Where to write; - is standard output (default: TRACE/output/report.html)")
                    .value("max-size", "SIZE", "Leave out detail to stay within this size (default: 10 MB)");
                add_page_options(options);
              },
          .run = run_report};
}

}  // namespace mprofiler::analyzer
