// --inspect and --core.
#pragma once

#include "logformat/support/command_line.h"
#include "tracer/recording/settings.h"

namespace mprofiler::tracer {

void add_inspection_options(OptionTable& options);

// Throws Error for an option of an inspection that comes without one.
bool asks_for_inspection(const Arguments& arguments);

// Returns the exit status. Throws Error.
int inspect(const Arguments& arguments, Settings settings);

}  // namespace mprofiler::tracer
