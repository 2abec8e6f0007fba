// The options that `report` and `serve` share.
#pragma once

#include "analyzer/replay/analysis.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

void add_page_options(OptionTable& options);

// What --at and --pid name. It costs a pass unless one was made.
std::vector<Moment> chosen_moments(const Arguments& arguments, Analysis& analysis);

}  // namespace mprofiler::analyzer
