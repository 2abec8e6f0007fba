#include "tracer/app/inspect.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/log/trace_folder.h"
#include "tracer/app/choose_target.h"
#include "tracer/app/core_target.h"
#include "tracer/app/output_folder.h"
#include "tracer/app/statistics.h"
#include "tracer/targets/attach/inspected_target.h"

namespace mprofiler::tracer {
namespace {

// Those that are allowed are listed, so that no option of a recording is ever ignored in silence.
void refuse_options_of_recordings(const Arguments& arguments) {
  const bool is_core = arguments.has("core");
  std::vector<std::string> allowed = {"inspect", "output",    "save-dir", "category",
                                      "no-save", "no-python", "extra",    "references"};
  // Only the names of roots come from debug files.
  if (arguments.has("references")) allowed.insert(allowed.end(), {"debug-dir", "debuginfod"});
  if (is_core) allowed.insert(allowed.end(), {"core", "executable", "sysroot"});
  if (!is_core) allowed.insert(allowed.end(), {"pid", "name", "all"});
  const char* what = is_core ? "--core reads a heap from a file" : "--inspect reads the heap of a running process once";
  if (!arguments.operands().empty()) {
    throw Error(fmt::format("{}, and takes no command; {}", what,
                            is_core ? "name the program with --executable FILE" : "give -p PID or --name NAME"));
  }
  for (const std::string& name : arguments.names()) {
    if (std::ranges::count(allowed, name) != 0 || name.starts_with("print-") || name.starts_with("no-print-")) continue;
    throw Error(fmt::format("{}, so it cannot be combined with --{}", what, name));
  }
}

std::unique_ptr<InspectionTarget> choose_inspection(const Arguments& arguments, const Settings& settings) {
  refuse_options_of_recordings(arguments);
  if (arguments.has("core")) {
    return make_core_target({.core = *arguments.text("core"),
                             .executable = arguments.text("executable").value_or(""),
                             .sysroot = arguments.text("sysroot").value_or("")},
                            settings);
  }
  if (!arguments.has("pid") && !arguments.has("name")) throw Error("--inspect needs -p PID or --name NAME");
  return std::make_unique<InspectedTarget>(chosen_processes(arguments, SeveralMatches::take_whole_family));
}

}  // namespace

void add_inspection_options(OptionTable& options) {
  options.section("One moment of a heap")
      .flag("inspect", "With -p or --name: read the heap once, from outside. Nothing is loaded into the process")
      .value("core", "FILE", "Read the heap in this core file")
      .value("executable", "FILE", "With --core: where the program is now")
      .value("sysroot", "DIR", "With --core: the folder under which its libraries are now");
}

bool asks_for_inspection(const Arguments& arguments) {
  for (const char* name : {"executable", "sysroot"}) {
    if (arguments.has(name) && !arguments.has("core")) throw Error(fmt::format("--{} needs --core FILE", name));
  }
  return arguments.has("inspect") || arguments.has("core");
}

int inspect(const Arguments& arguments, Settings settings) {
  settings.traces_allocations = false;
  settings.stack_limit = 0;
  // Ctrl-Z must not stop mprofiler while it has a process paused. Reading a core may end at any signal.
  std::optional<InheritedState> blocked_signals;
  if (!arguments.has("core")) blocked_signals.emplace();
  const std::unique_ptr<InspectionTarget> target = choose_inspection(arguments, settings);
  OutputFolder folder(settings, target->name());
  Recording recording(settings, target->command(), folder.take_log());
  logformat::LogWriter& log = recording.log();
  const auto require_log = [&] {
    if (const auto failure = log.failure()) throw Error(fmt::format("cannot write to {}: {}", folder.path(), *failure));
  };
  require_log();

  InspectionLog inspection(recording);
  target->inspect(inspection);
  inspection.finish();
  recording.symbolizer().finish();
  log.flush();
  const logformat::RecordingEnd end{.time = recording.now(), .exit_status = -1, .events = log.event_count()};
  log.add(end);
  log.close();
  require_log();
  folder.keep();

  const Outcome outcome{.end = end, .totals = inspection.totals(), .log_bytes = log.bytes_written()};
  if (settings.saves) {
    write_file(folder.path() + '/' + logformat::kStatFileName, format_statinfo(recording.start(), {}, &outcome));
  }
  print_saved(settings, outcome, folder.path());
  return 0;
}

}  // namespace mprofiler::tracer
