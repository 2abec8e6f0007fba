#include "preload/elf/libc_features.h"

#include "preload/elf/loaded_module.h"

namespace mprofiler::preload {

constinit LibcFeatures libc;

void find_libc_features() {
  const auto bind = []<class T>(T*& pointer, const char* name) {
    if (const uintptr_t address = find_definition(name, LoadedModule::first()).address) {
      pointer = reinterpret_cast<T*>(address);
    }
  };
  bind(libc.single_threaded, "__libc_single_threaded");
  bind(libc.find_object, "_dl_find_object");
  bind(libc.create_key, "pthread_key_create");
  bind(libc.set_key, "pthread_setspecific");
  bind(libc.get_stack, "pthread_attr_getstack");
}

}  // namespace mprofiler::preload
