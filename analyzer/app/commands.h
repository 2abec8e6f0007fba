#pragma once

#include "analyzer/commands/command.h"

namespace mprofiler::analyzer {

// Each is defined in the folder of its name under commands/.
Command check_command();
Command diff_command();
Command events_command();
Command export_command();
Command faults_command();
Command history_command();
Command memprofiler_command();
Command report_command();
Command serve_command();
Command sites_command();
Command snapshot_command();
Command summary_command();
Command timeline_command();
Command waits_command();
Command whatif_command();

// What `manalyze TRACE` runs: the summary, which then also writes the report.
Command summary_with_report_command();

// In the order of --help.
inline std::vector<Command> all_commands() {
  return {check_command(),    diff_command(),        events_command(),   export_command(), faults_command(),
          history_command(),  memprofiler_command(), report_command(),   serve_command(),  sites_command(),
          snapshot_command(), summary_command(),     timeline_command(), waits_command(),  whatif_command()};
}

}  // namespace mprofiler::analyzer
