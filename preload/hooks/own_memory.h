// The memory that the program has taken from the kernel itself, as opposed to through malloc. It is only kept track of
// once a module has an allocator linked in. Any thread and any signal handler may call these.
#pragma once

#include "preload/system/system_calls.h"

namespace mprofiler::preload {

void start_tracking_own_memory();
void add_own_memory(AddressRange range);
void remove_own_memory(AddressRange range);

bool is_own_memory(uintptr_t address);
// Whether some of it has been forgotten for lack of room.
bool is_own_memory_incomplete();

}  // namespace mprofiler::preload
