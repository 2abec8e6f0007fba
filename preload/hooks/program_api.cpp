#include "preload/hooks/program_api.h"

#define MPROFILER_SHIM
#include "mprofiler.h"
#include "preload/hooks/intercept.h"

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
  for (uintptr_t content = 0; (content = module.find_note(MPROFILER_NOTE_NAME, MPROFILER_NOTE_API, content)) != 0;) {
    at_address<const mprofiler_api*>(content + at_address<const int32_t>(content)) = &kApi;
  }
}

}  // namespace mprofiler::preload
