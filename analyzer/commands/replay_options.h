// The options of the commands that replay calls against real allocators.
#pragma once

#include "analyzer/whatif/runner.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

inline void add_run_options(OptionTable& options) {
  options
      .value("glibc", "DIR",
             "Replay with the glibc in this folder, or under this root folder, such as /proc/PID/root (default: this "
             "machine's)")
      .value("memory-limit", "SIZE",
             "Stop a candidate at this RSS (default: four times the recorded peak plus 1 GiB, within free memory)")
      .value("time-limit", "TIME", "Stop a candidate after this time (default: a minute, plus 20 s per million calls)")
      .value("jobs,j", "N", "Candidates to replay at once (default: up to 4, as CPUs and memory allow)");
}

inline whatif::RunOptions run_options_of(const Arguments& arguments) {
  return {.memory_limit = arguments.size("memory-limit"),
          .time_limit = arguments.duration("time-limit"),
          .jobs = arguments.integer("jobs", 1, 256),
          .glibc = arguments.parsed("glibc", whatif::GlibcFolder::find)};
}

}  // namespace mprofiler::analyzer
