// The probes that can be chosen: the built-in ones, and a user's commands and plugins, which run in helper processes.
#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

// Probes of /proc/PID, summed over the targets and their descendants.
std::vector<ProbeKind> process_probes();
// Probes of the whole machine, and of the target's control group.
std::vector<ProbeKind> system_probes();

// "[NAME=]COMMAND". A name has no capitals, which tells it from a variable that is set for the command.
ProbeKind command_probe(const std::string& text);
// "FILE[=ARGUMENT]". Throws Error if the file cannot be read.
ProbeKind plugin_probe(const std::string& text);

// A line is "NAME VALUE", "NAME: VALUE" or "NAME=VALUE", several of the last kind, or numbers alone. A value may have
// a unit of size or time. What holds no number is ignored.
std::vector<Reading> parse_printed_numbers(std::string_view text);

}  // namespace mprofiler::tracer
