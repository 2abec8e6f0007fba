#pragma once

#include <optional>

#include "logformat/log/service_records.h"

namespace mprofiler::tracer {

// Of the control group in this folder. Empty if it has no memory controller, as the root group has not.
std::optional<logformat::CgroupCharge> read_cgroup_charge(const std::string& folder);

}  // namespace mprofiler::tracer
