// Turns -p and --name into running processes. Only /proc is read.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace mprofiler::tracer {

// The process that `id` names, which may be the id of one of its threads. Throws Error.
pid_t find_process(pid_t id);

enum class SeveralMatches {
  refuse,
  take_all,
  take_family,        // if they are one process and its descendants, take that one; otherwise refuse
  take_whole_family,  // in that case take them all, the eldest first
};

// The processes whose name, program file or first word is `name`. Throws Error if there is none, or too many.
std::vector<pid_t> find_processes_named(const std::string& name, SeveralMatches several);

// Its command line, or its name if it has none.
std::vector<std::string> command_of(pid_t pid);
// What to name its trace after.
std::string program_name(pid_t pid, const std::vector<std::string>& command);

}  // namespace mprofiler::tracer
