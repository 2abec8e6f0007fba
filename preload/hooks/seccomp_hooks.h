#pragma once

namespace mprofiler::preload {

// Points the C library's own symbols for prctl, syscall and mlockall at the hooks, for callers that look them up
// there, as Python's ctypes does.
void redirect_confining_definitions();

}  // namespace mprofiler::preload
