// Probes of /proc/PID, summed over the targets and their descendants.
#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

// Whether a launched target is still a copy of the tracer.
bool is_before_exec(pid_t pid);

ProbeKind memory_probe();
ProbeKind cpu_probe();
ProbeKind io_probe();
ProbeKind smaps_probe();

}  // namespace mprofiler::tracer
