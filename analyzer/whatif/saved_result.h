// The last results of replays, each kept as TRACE/output/NAME.json so that the report can show them without a replay.
#pragma once

#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer::whatif {

// Tells a recording from a later one in the same folder.
std::string recording_id(const Trace& trace);

// `json` must hold the recording_id. Throws Error.
void save_result(const Trace& trace, const std::string& name, const std::string& json);

// Empty unless there is one for this very recording. It is as untrusted as the trace beside it.
std::string load_result(const Trace& trace, const std::string& name);

}  // namespace mprofiler::analyzer::whatif
