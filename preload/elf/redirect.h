// Sends calls to a hook where symbol interposition does not.
#pragma once

#include "preload/elf/loaded_module.h"

namespace mprofiler::preload {

struct Redirection {
  const char* name;
  uintptr_t from;
  uintptr_t to;
};

// Changes `module`'s own symbol table, so that whatever binds to it from now on gets the new addresses.
void redirect_definitions(LoadedModule module, std::span<const Redirection> redirections);

// Changes the slots that are already bound, in all modules but the shim. No module may be loading or unloading.
void redirect_references(std::span<const Redirection> redirections);

// Changes the loader's own pointers to the allocator, which have no relocations.
void redirect_loader_pointers(std::span<const Redirection> redirections);

}  // namespace mprofiler::preload
