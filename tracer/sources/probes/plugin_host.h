// The helper process of a plugin: mprofiler itself, started with an unlisted option.
#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

constexpr const char* kPluginHostOption = "plugin-host";
constexpr const char* kTargetsVariable = "MPROFILER_PIDS";
// An answer's status. With any but 0, its text is the plugin's message.
constexpr int kPluginFailed = 1, kPluginCannotStart = 2;

// `text` is "FILE[=ARGUMENT]". Answers requests until standard input ends.
void host_plugin(const std::string& text);

std::vector<Reading> decode_plugin_readings(const std::string& answer);

}  // namespace mprofiler::tracer
