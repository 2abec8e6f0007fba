#pragma once

#include "preload/elf/loaded_module.h"

namespace mprofiler::preload {

// Connects the calls of mprofiler.h in `module`, if it has any.
void connect_program_api(LoadedModule module);

}  // namespace mprofiler::preload
