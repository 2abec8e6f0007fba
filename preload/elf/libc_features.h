// What an older glibc lacks, or keeps in libpthread, which a program may load late or never. The shim looks these up by
// name, because a reference to any of them would stop the loader of such a program.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

namespace mprofiler::preload {

struct LibcFeatures {
  const char* single_threaded = "";                    // from 2.32 on; until then, threads are assumed
  decltype(&::_dl_find_object) find_object = nullptr;  // from 2.35 on
  // Null until libpthread is loaded, before 2.34.
  decltype(&::pthread_key_create) create_key = nullptr;
  decltype(&::pthread_setspecific) set_key = nullptr;
  decltype(&::pthread_attr_getstack) get_stack = nullptr;
};

[[gnu::visibility("hidden")]] extern LibcFeatures libc;

// Fills in `libc`. No other thread may be unloading a module.
void find_libc_features();

[[gnu::always_inline]] inline bool is_single_threaded() { return *libc.single_threaded != 0; }

}  // namespace mprofiler::preload
