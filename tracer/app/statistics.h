// What a recording came to, for statinfo.txt and for the terminal.
#pragma once

#include "tracer/session/session.h"

namespace mprofiler::tracer {

// `outcome` is null while the recording is under way.
std::string format_statinfo(const logformat::RecordingStart& start, const std::vector<pid_t>& targets,
                            const Outcome* outcome);

// `folder` is empty if nothing was saved.
void print_outcome(const Settings& settings, const Outcome& outcome, const std::string& folder);
// The last lines of that: the extras, and the command to run next.
void print_saved(const Settings& settings, const Outcome& outcome, const std::string& folder);

}  // namespace mprofiler::tracer
