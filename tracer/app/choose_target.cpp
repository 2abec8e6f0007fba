#include "tracer/app/choose_target.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/units.h"
#include "tracer/os/process_tree.h"
#include "tracer/targets/attach/attached_target.h"
#include "tracer/targets/launch/find_program.h"
#include "tracer/targets/launch/launched_target.h"

namespace mprofiler::tracer {
namespace {

bool launch_needs_ptrace(const std::string& program) {
  const std::string file = loaded_file(program);
  try {
    const ring::Obstacle obstacle = preload_obstacle(program);
    return needs_ptrace(open_for_reading(file), obstacle);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot record {}: {}", file, error.what()));
  }
}

}  // namespace

std::vector<pid_t> given_pids(const Arguments& arguments) {
  std::vector<pid_t> pids;
  for (const std::string& text : arguments.all("pid")) {
    try {
      pids.push_back(static_cast<pid_t>(parse_integer(text, 1, INT32_MAX)));
    } catch (const Error&) {
      throw Error(fmt::format("-p: '{}' is not a process id; give -p once for each, or use --name", text));
    }
  }
  return pids;
}

std::vector<pid_t> chosen_processes(const Arguments& arguments, SeveralMatches several) {
  std::vector<pid_t> pids;
  const auto add = [&](pid_t pid) {
    if (std::find(pids.begin(), pids.end(), pid) == pids.end()) pids.push_back(pid);
  };
  for (const pid_t id : given_pids(arguments)) add(find_process(id));
  if (arguments.has("all")) several = SeveralMatches::take_all;
  for (const std::string& name : arguments.all("name")) {
    for (const pid_t pid : find_processes_named(name, several)) add(pid);
  }
  // An attach by name has always taken only the processes of that name.
  if (arguments.has("all") && (arguments.has("inspect") || !arguments.has("name"))) {
    for (const pid_t pid : with_all_descendants(pids)) {
      if (!live_threads_of(pid).empty()) add(pid);
    }
  }
  return pids;
}

void add_target_options(OptionTable& options) {
  options.section("Running processes")
      .value("pid,p", "PID", "Attach to this process; may repeat. Ctrl-C or --duration detaches")
      .value("name", "NAME", "Attach to the process of this name")
      .flag("all", "With --name, take every process of that name; with -p, its descendants too")
      .value("attach-timeout", "TIME", "How long to look for a safe point to attach at (default: 5s)")
      .flag("ignore-seccomp", "Attach although a seccomp filter might kill the process for it");
}

std::unique_ptr<Target> choose_target(const Arguments& arguments, const Settings& settings) {
  const std::vector<std::string>& command = arguments.operands();
  if (arguments.has("pid") || arguments.has("name")) {
    if (!command.empty()) throw Error("give either a command to run or a process to attach to, not both");
    AttachOptions options{.checks_seccomp = !arguments.has("ignore-seccomp")};
    options.time_limit = arguments.duration("attach-timeout").value_or(options.time_limit);
    constexpr uint64_t kDay = 86'400'000'000'000;
    if (options.time_limit == 0 || options.time_limit > kDay) {
      throw Error("--attach-timeout must be more than 0, and at most a day");
    }
    // Counters, samples and waits cover a process's descendants. Allocations are recorded only where the shim is put.
    const SeveralMatches several = settings.traces_allocations ? SeveralMatches::refuse : SeveralMatches::take_family;
    return std::make_unique<AttachedTarget>(chosen_processes(arguments, several), settings, options);
  }
  if (arguments.has("all")) throw Error("--all needs --name NAME or -p PID");
  if (command.empty()) throw Error("no command to run; try 'mprofiler ./program' or see --help");
  const std::string program = find_program(command.front());
  return std::make_unique<LaunchedTarget>(program, command,
                                          settings.traces_allocations && launch_needs_ptrace(program));
}

}  // namespace mprofiler::tracer
