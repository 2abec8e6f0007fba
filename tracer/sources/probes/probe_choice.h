// Which counters and probes the command line asks for, and the list of those that this machine offers.
#pragma once

#include "logformat/support/command_line.h"
#include "tracer/sources/probes/counter_names.h"
#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

// The probe of the counters.
constexpr const char* kCounterSource = "perf";

struct ProbeChoice {
  std::vector<CounterSpec> counters;
  std::vector<ProbeKind> probes;  // no two have the same name
  bool per_process = false;
};

void add_probe_options(OptionTable& options);
// Throws Error.
ProbeChoice choose_probes(const Arguments& arguments);

// Tries each on the tracer itself.
std::string probe_listing();

}  // namespace mprofiler::tracer
