#pragma once

#include "tracer/sources/probes/probe.h"

namespace mprofiler::tracer {

// Probes of /proc/PID, summed over the targets and their descendants.
std::vector<ProbeKind> process_probes();
// Probes of the whole machine, and of the target's control group.
std::vector<ProbeKind> system_probes();

// From the texts of /proc/PID/cgroup and /proc/self/mountinfo. Empty if it is not mounted here.
std::string memory_cgroup_folder(const std::string& membership, const std::string& mounts);

}  // namespace mprofiler::tracer
