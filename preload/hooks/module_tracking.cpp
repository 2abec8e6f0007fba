#include "preload/hooks/module_tracking.h"

#include "preload/elf/module_index.h"
#include "preload/hooks/linked_hooks.h"
#include "preload/hooks/program_api.h"
#include "preload/runtimes/python_interpreter.h"

namespace mprofiler::preload {
namespace {

// With its bounds, the tracer can ask the kernel about this one mapping, and need not list them all.
AddressRange first_mapping_of(LoadedModule module) {
  for (const Elf64_Phdr& segment : module.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t start = module.bias() + segment.p_vaddr;
    return {page_start(start), page_end(start + segment.p_filesz) - page_start(start)};
  }
  return {};
}

}  // namespace

void update_modules(Thread& thread) {
  // The loader also allocates without its own lock, for thread-local storage. Ours keeps the list safe to walk: no
  // entry is freed before the hook that frees it has had this lock.
  const LockHeld lock(process.module_lock);
  const uint32_t announced = process.announced_modules;
  uint32_t count = 0;
  for (LoadedModule module = LoadedModule::first(); module; module = module.next()) {
    if (module.map()->l_ld == nullptr || count++ < announced) continue;
    const AddressRange first = first_mapping_of(module);
    thread.ring.write(ring::Type::module, {module.bias(), address_of(module.map()->l_ld), first.start, first.end()},
                      module.path());
    connect_program_api(module);
    look_for_python(module, thread);
  }

  if (count != announced) update_module_index(announced == 0);
  if (count > announced) {
    thread.ring.request(ring::Type::sync);
    serve_detour_requests(thread);
  }
  if (count < announced) {
    forget_unloaded_python();
    ++process.module_generation;
    ++thread.header->epoch;
  }
  process.announced_modules = count;
}

}  // namespace mprofiler::preload
