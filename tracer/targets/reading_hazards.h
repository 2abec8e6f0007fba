// What keeps a recording from reading a heap, or from pausing a process to do so. A reason is a clause for a notice.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace mprofiler::tracer {

std::optional<std::string> why_not_to_read();
std::optional<std::string> why_not_to_pause(pid_t pid, bool is_attached);

}  // namespace mprofiler::tracer
