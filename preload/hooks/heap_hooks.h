#pragma once

namespace mprofiler::preload {

// A library loaded with RTLD_DEEPBIND looks in the C library before it looks in a preloaded one. This points the
// allocator's own symbols at the hooks. It must not be done to a library that another allocator forwards to.
void redirect_allocator_definitions();

}  // namespace mprofiler::preload
