#pragma once

#include <memory>

#include "logformat/support/command_line.h"
#include "tracer/recording/settings.h"
#include "tracer/targets/attach/find_processes.h"
#include "tracer/targets/target.h"

namespace mprofiler::tracer {

void add_target_options(OptionTable& options);

// The values of -p. Throws Error.
std::vector<pid_t> given_pids(const Arguments& arguments);
// The processes of -p and --name. `several` holds without --all. Throws Error.
std::vector<pid_t> chosen_processes(const Arguments& arguments, SeveralMatches several);

// Decides what to record and how to reach it, and changes nothing yet. Throws Error.
std::unique_ptr<Target> choose_target(const Arguments& arguments, const Settings& settings);

}  // namespace mprofiler::tracer
