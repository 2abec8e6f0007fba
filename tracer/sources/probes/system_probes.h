// Probes of the whole machine, and of the target's control group.
#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

ProbeKind meminfo_probe();
ProbeKind vmstat_probe();
ProbeKind disk_probe();
ProbeKind pressure_probe();
ProbeKind cgroup_probe();

// From the texts of /proc/PID/cgroup and /proc/self/mountinfo. Empty if it is not mounted here.
std::string memory_cgroup_folder(const std::string& membership, const std::string& mounts);

}  // namespace mprofiler::tracer
