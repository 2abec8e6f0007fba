#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <new>
#include <system_error>

#include "logformat/log/trace_folder.h"
#include "tracer/app/choose_target.h"
#include "tracer/app/inspect.h"
#include "tracer/app/options.h"
#include "tracer/app/output_folder.h"
#include "tracer/app/sources.h"
#include "tracer/app/statistics.h"
#include "tracer/app/symbolize.h"
#include "tracer/inspect/heap_readers.h"
#include "tracer/os/console.h"
#include "tracer/session/marks.h"
#include "tracer/targets/launch/find_program.h"

namespace mprofiler::tracer {
namespace {

int record(const Arguments& arguments, const Settings& settings) {
  std::vector<SourceMaker> makers;
  for (const SourceKind& kind : all_sources()) makers.push_back(kind.choose(arguments, settings));
  for (const std::string& folder : settings.debug_dirs) {
    if (access(folder.c_str(), X_OK) != 0) say(fmt::format("--debug-dir: the folder {} does not exist yet", folder));
  }
  const InheritedState inherited;
  const std::unique_ptr<Target> target = choose_target(arguments, settings);
  OutputFolder folder(settings, target->name());
  Recording recording(settings, target->command(), folder.take_log());
  if (const auto failure = recording.log().failure())
    throw Error(fmt::format("cannot write to {}: {}", folder.path(), *failure));

  std::vector<std::unique_ptr<Source>> sources;
  for (const SourceMaker& make : makers) {
    if (make) sources.push_back(make(recording));
  }
  Session session(recording, *target, inherited, std::move(sources));
  const std::vector<pid_t> pids = session.start();
  folder.keep();
  // From here on the target runs, and no trouble with files may take its parent away.
  bool has_failed = false;
  const auto save_statinfo = [&](const Outcome* outcome) {
    try {
      if (settings.saves)
        write_file(folder.path() + '/' + logformat::kStatFileName, format_statinfo(recording.start(), pids, outcome));
    } catch (const Error& error) {
      if (!std::exchange(has_failed, true)) say(error.what());
    }
  };
  save_statinfo(nullptr);
  const Outcome outcome = session.record();
  if (outcome.write_failure) {
    has_failed = true;
    say(fmt::format("cannot write to {}: {}; the trace ends early", folder.path(), *outcome.write_failure));
  }
  save_statinfo(&outcome);
  if (!outcome.write_failure) print_outcome(settings, outcome, folder.path());
  const int status = target->conclude();
  return has_failed && status == 0 ? kTracerFailed : status;
}

int set_marks(const Arguments& arguments) {
  if (!arguments.has("pid") || !arguments.operands().empty()) throw Error("--mark needs -p PID, and takes no command");
  const std::string name = *arguments.text("mark");
  if (name.empty()) throw Error("--mark: the name is empty");
  for (const pid_t pid : given_pids(arguments)) request_mark(pid, name);
  return 0;
}

// A `ulimit -v` that is meant for the target holds for mprofiler too.
void prepare_for_little_memory() {
  // glibc reserves 64 MiB of addresses for each thread's arena.
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
  // On any thread. The target notices, as when mprofiler is killed.
  std::set_new_handler([] {
    write_all(STDERR_FILENO, "mprofiler: out of memory; the trace ends early, and the program runs on untraced\n");
    _exit(kTracerFailed);
  });
}

int run(const std::vector<std::string>& words) {
  const OptionTable options = make_option_table();
  const Arguments arguments = options.parse(words, OptionTable::Operands::end_the_options);
  if (arguments.has("help") || arguments.has("version")) {
    std::fputs(arguments.has("help") ? help_text(options).c_str() : "mprofiler " MPROFILER_VERSION "\n", stdout);
    return 0;
  }
  const Settings settings = read_settings(arguments);
  if (!settings.records_python) HeapReaders::leave_out_python();
  if (asks_for_inspection(arguments)) return inspect(arguments, settings);
  if (arguments.has("mark")) return set_marks(arguments);
  if (const auto trace = arguments.text("symbolize")) {
    if (!arguments.operands().empty()) throw Error("--symbolize takes one trace, and no command");
    symbolize_trace(*trace, {settings.debug_dirs, settings.uses_debuginfod});
    return 0;
  }
  return run_probe_command(arguments) ? 0 : record(arguments, settings);
}

}  // namespace
}  // namespace mprofiler::tracer

int main(int argc, char** argv) {
  namespace tracer = mprofiler::tracer;
  tracer::prepare_for_little_memory();
  try {
    return tracer::run({argv + 1, argv + argc});
  } catch (const tracer::LaunchError& error) {
    tracer::say(error.what());
    return error.exit_status();
  } catch (const std::system_error& error) {
    // That is how std::thread fails, and its text names nothing.
    const bool is_limit = error.code() == std::errc::resource_unavailable_try_again;
    tracer::say(is_limit ? "cannot start a thread; raise `ulimit -u` or `ulimit -v`" : error.what());
  } catch (const std::bad_alloc&) {
    tracer::say("out of memory");
  } catch (const std::exception& error) {
    tracer::say(error.what());
  }
  return tracer::kTracerFailed;
}
