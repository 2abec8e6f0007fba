#include "preload/hooks/program_api.h"

#define MPROFILER_SHIM
#include "mprofiler.h"
#include "preload/hooks/intercept.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

extern "C" {

MPROFILER_EXPORT void mprofiler_mark(const char* name) {
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread()) thread->ring.request(ring::Type::mark, or_empty(name));
}

MPROFILER_EXPORT void mprofiler_counter(const char* name, double value) {
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread()) {
    thread->ring.write(ring::Type::counter, {monotonic_time(), __builtin_bit_cast(uint64_t, value)}, or_empty(name));
  }
}

MPROFILER_EXPORT void mprofiler_pool_alloc(const char* pool, const void* block, size_t size) {
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  if (Thread* thread = scope.thread(); thread != nullptr && block != nullptr) {
    thread->ring.write(ring::Type::pool, {}, or_empty(pool));
    record_event(*thread, {.kind = EventKind::pool_allocate,
                           .address = address_of(block),
                           .size = size,
                           .stack_slot = stack_slot(*thread, caller)});
  }
}

MPROFILER_EXPORT void mprofiler_pool_free(const char* pool, const void* block) {
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread(); thread != nullptr && block != nullptr) {
    thread->ring.write(ring::Type::pool, {}, or_empty(pool));
    record_event(*thread, {.kind = EventKind::pool_release, .address = address_of(block)});
  }
}

}  // extern "C"

void connect_program_api(LoadedModule module) {
  static constexpr mprofiler_api kApi = {mprofiler_mark, mprofiler_counter, mprofiler_pool_alloc, mprofiler_pool_free};
  for (const Elf64_Phdr& segment : module.segments()) {
    if (segment.p_type != PT_NOTE || segment.p_align != 4) continue;
    uintptr_t next = module.bias() + segment.p_vaddr;
    for (const uintptr_t end = next + segment.p_memsz; next + sizeof(Elf64_Nhdr) <= end && is_readable(next & ~7);) {
      const auto& note = at_address<const Elf64_Nhdr>(next);
      const uintptr_t name = next + sizeof note;
      const uintptr_t content = name + (note.n_namesz + 3ULL) / 4 * 4;
      next = content + (note.n_descsz + 3ULL) / 4 * 4;
      if (next <= end && note.n_type == MPROFILER_NOTE_API && note.n_namesz == sizeof MPROFILER_NOTE_NAME &&
          are_equal(reinterpret_cast<const char*>(name), MPROFILER_NOTE_NAME)) {
        at_address<const mprofiler_api*>(content + at_address<const int32_t>(content)) = &kApi;
      }
    }
  }
}

}  // namespace mprofiler::preload
