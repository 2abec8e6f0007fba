// Keeps the shim's memory out of mlockall. The kernel refuses that call if all of a process's addresses together
// exceed `ulimit -l`, and the shim alone takes most of an ordinary user's 8 MiB.
#pragma once

namespace mprofiler::preload {

// Follows the program's own mlockall(flags), and returns what that call would have returned without the shim.
int lock_program_memory(int flags, bool has_succeeded);

}  // namespace mprofiler::preload
