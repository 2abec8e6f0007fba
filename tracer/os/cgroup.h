// The control group that limits a process's memory, under either version of the kernel's interface.
#pragma once

#include <string>

namespace mprofiler::tracer {

// From the texts of /proc/PID/cgroup and /proc/self/mountinfo. Empty if it is not mounted here.
std::string memory_cgroup_folder(const std::string& membership, const std::string& mounts);

}  // namespace mprofiler::tracer
