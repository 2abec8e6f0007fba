// Probes of /proc/PID, summed over the targets and their descendants.
#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

ProbeKind memory_probe();
ProbeKind cpu_probe();
ProbeKind io_probe();
ProbeKind smaps_probe();

}  // namespace mprofiler::tracer
