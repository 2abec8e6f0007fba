#include "tracer/app/options.h"

#include <fmt/core.h>

#include <algorithm>

#include "tracer/app/choose_target.h"
#include "tracer/app/inspect.h"
#include "tracer/app/sources.h"

namespace mprofiler::tracer {
namespace {

struct PrintSwitch {
  const char* name;
  bool Settings::*setting;
  const char* help;
};

constexpr PrintSwitch kPrintSwitches[] = {
    {"print-log", &Settings::prints_log, "Print each event as it is recorded (slow)"},
    {"print-stack", &Settings::prints_stack, "Print each event with its stack (slower)"},
    {"print-save", &Settings::prints_save, "Say when the trace is written"},
    {"print-stat", &Settings::prints_stat, "Print the status line and the totals (default)"},
    {"print-extra", &Settings::prints_extra, "Print the extras (default). Each of these has a --no-print-... form"},
};

logformat::KeyValue parse_extra(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) throw Error(fmt::format("--extra: '{}' is not KEY=VALUE", text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::optional<uint64_t> at_least(std::optional<uint64_t> value, uint64_t least, const char* complaint) {
  if (value && *value < least) throw Error(complaint);
  return value;
}

}  // namespace

OptionTable make_option_table() {
  OptionTable options;
  options.section("Where the trace goes")
      .value("output,o", "DIR", "The trace folder itself")
      .value("save-dir", "DIR", "Without -o, the trace goes to DIR/CATEGORY (default: tracedata)")
      .value("category", "CATEGORY", "A name, or one of /name/time (default), /name-time, /time-name, /name")
      .flag("no-save", "Write nothing; print the totals")
      .value("extra", "KEY=VALUE", "Store this note with the trace; may repeat")
      .section("What is recorded")
      .value("stack", "N",
             fmt::format("Frames to keep of each stack (default and maximum: {}); -1 for none", ring::kMaxFrames))
      .flag("no-stack", "Keep no stacks")
      .flag("no-trace", "Record no allocations, and load nothing into the target")
      .value("sample", "SIZE", "Record one allocation per SIZE bytes on average")
      .flag("no-python", "Record a Python program as plain native code")
      .value("interval", "TIME", "Period of residency samples and counters (default: 100ms)")
      .value("read-interval", "TIME", "Period of readings of the allocator's own structures")
      .flag("no-readings", "Do not read the allocator's own structures")
      .flag("references", "Also record which blocks point to which, for manalyze leaks")
      .value("duration", "TIME", "Stop recording after TIME; the target runs on")
      .value("max-size", "SIZE", "Stop recording before the trace grows past about SIZE (at least 64K)");
  add_target_options(options);
  options.value("mark", "NAME", "With -p: set a mark in the recording of that process");
  add_inspection_options(options);
  for (const SourceKind& source : all_sources()) source.add_options(options);

  options.section("Symbols")
      .value("debug-dir", "DIR", "Look here for debug files; may repeat")
      .flag("debuginfod", "Also ask the servers in DEBUGINFOD_URLS")
      .value("symbolize", "TRACE", "Add symbols to a finished trace, by build id")
      .section("Messages");
  for (const PrintSwitch& print : kPrintSwitches)
    options.flag(print.name, print.help).flag(std::string("no-") + print.name, "");
  options.flag("help,h", "Show this help").flag("version", "Show the version");
  return options;
}

std::string help_text(const OptionTable& options) {
  return R"(Usage: mprofiler [OPTION...] [--] COMMAND [ARG...]
       mprofiler [OPTION...] -p PID | --name NAME
       mprofiler --inspect -p PID | --name NAME
       mprofiler --core FILE [--executable FILE] [--sysroot DIR]
       mprofiler --mark NAME -p PID
       mprofiler --symbolize TRACE [--debug-dir DIR]

Records every allocation of a program, with its stack, and which pages are resident.
manalyze then explains the program's RSS.
)" + options.help() +
         R"(
Examples:
  mprofiler ./server --port 8080       record into tracedata/server/<time>
  mprofiler -o before -- make -j4      record a whole process tree into ./before
  mprofiler --sample 512K ./server     record cheaply, for days
  mprofiler --inspect -p 1234          explain the heap of a running process as it is now
  mprofiler -p 1234 --duration 30s     attach to a running process, and detach again
  mprofiler --mark loaded -p 1234      name this moment, for manalyze's --at mark:loaded
  mprofiler --no-trace --cpu --waits --name postgres
                                       see where a server runs and waits; Ctrl-C stops

A SIZE is like 512K or 2G, in powers of 1024. A TIME is like 250ms or 2min, or a number of seconds.

Exit status: the command's, or 128 + the signal that killed it; 125 if mprofiler failed, 126 if the
command cannot be run, and 127 if it was not found.
)";
}

Settings read_settings(const Arguments& arguments) {
  Settings settings;
  settings.folder = arguments.text("output");
  if (settings.folder && (arguments.has("save-dir") || arguments.has("category"))) {
    throw Error("-o names the trace folder itself, so it cannot be combined with --save-dir or --category");
  }
  settings.save_dir = arguments.text("save-dir").value_or(settings.save_dir);
  settings.category = arguments.text("category").value_or(settings.category);
  if (settings.folder == "" || settings.save_dir.empty()) throw Error("the trace folder's name is empty");
  settings.saves = !arguments.has("no-save");
  for (const std::string& extra : arguments.all("extra")) settings.extras.push_back(parse_extra(extra));

  settings.traces_allocations = !arguments.has("no-trace");
  const int64_t frames = arguments.integer("stack", -1).value_or(ring::kMaxFrames);
  settings.stack_limit = arguments.has("no-stack") ? 0 : std::clamp<int64_t>(frames, 0, ring::kMaxFrames);
  settings.sample_bytes = at_least(arguments.size("sample"), 1, "--sample must be at least 1 byte").value_or(0);
  if (settings.sample_bytes != 0 && !settings.traces_allocations) {
    throw Error(
        "--sample chooses which allocations to record, so it cannot be combined with --no-trace; --cpu samples the "
        "CPU");
  }
  if (settings.sample_bytes > 1ULL << 40) throw Error("--sample must be at most 1 TiB");
  settings.records_python = !arguments.has("no-python");
  settings.interval = at_least(arguments.duration("interval"), 1'000'000, "--interval must be at least 1ms")
                          .value_or(settings.interval);
  settings.reads_heap = !arguments.has("no-readings");
  settings.read_interval = at_least(arguments.duration("read-interval"), 1, "--read-interval must be more than 0");
  if (settings.read_interval && !(settings.reads_heap && settings.traces_allocations)) {
    throw Error("--read-interval cannot be combined with --no-readings or --no-trace, which take no readings");
  }
  settings.records_references = arguments.has("references");
  if (settings.records_references && !(settings.reads_heap && settings.traces_allocations)) {
    throw Error("--references cannot be combined with --no-readings or --no-trace, which take no readings");
  }
  settings.duration = at_least(arguments.duration("duration"), 1, "--duration must be more than 0");
  settings.max_size = at_least(arguments.size("max-size"), 64 << 10, "--max-size must be at least 64 KiB");

  settings.debug_dirs = arguments.all("debug-dir");
  settings.uses_debuginfod = arguments.has("debuginfod");
  for (const PrintSwitch& print : kPrintSwitches) {
    settings.*print.setting = arguments.enabled(print.name, settings.*print.setting);
  }
  return settings;
}

}  // namespace mprofiler::tracer
