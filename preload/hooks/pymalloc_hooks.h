// Records the calls of pymalloc, the allocator of Python's small objects, through the interpreter's own table of
// allocators. Larger requests reach malloc, and are recorded there.
#pragma once

namespace mprofiler::preload {

// Does nothing unless the interpreter uses plain pymalloc. Its library must be relocated. The interpreter may set its
// table up anew while it starts, so this is called again when it maps its first arena.
void hook_pymalloc();

// For an interpreter that has been running.
void hook_pymalloc_after_attach();

}  // namespace mprofiler::preload
