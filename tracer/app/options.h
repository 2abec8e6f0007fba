#pragma once

#include "logformat/support/command_line.h"
#include "tracer/recording/settings.h"

namespace mprofiler::tracer {

OptionTable make_option_table();
std::string help_text(const OptionTable& options);

// Throws Error.
Settings read_settings(const Arguments& arguments);

}  // namespace mprofiler::tracer
