// Finds the module of a code address without a lock, while other threads load and unload modules. glibc does that from
// 2.35 on. For an older one, the shim keeps a table of its own.
#pragma once

#include "preload/elf/loaded_module.h"

namespace mprofiler::preload {

struct CodeModule {
  LoadedModule module;                    // false if no module holds the address
  const uint8_t* unwind_index = nullptr;  // .eh_frame_hdr, if it has one
};

CodeModule find_code_module(uintptr_t address);

// Brings the table up to date with the loader's list. One thread at a time calls this after each change of the list.
// `has_missed_changes` says that nobody did for a while.
void update_module_index(bool has_missed_changes);

}  // namespace mprofiler::preload
