// The C allocator. reallocarray needs no hook: glibc's jumps to realloc, the program's own if it has one.
#include "preload/hooks/heap_hooks.h"

#include "preload/hooks/intercept.h"

namespace mprofiler::preload {
namespace {

// Apart from the exported functions, so that a call that sampling leaves out does not pay for their frames.
[[gnu::noinline]] void* recorded_malloc(size_t size) {
  return intercept_allocation(Call::malloc, size, 0, [=] { return program.real.malloc(size); });
}

[[gnu::noinline]] void* recorded_calloc(size_t count, size_t size) {
  return intercept_allocation(Call::calloc, count * size, 0, [=] { return program.real.calloc(count, size); });
}

[[gnu::noinline]] void* recorded_realloc(void* block, size_t size) {
  return intercept_reallocation(block, size, [=] { return program.real.realloc(block, size); });
}

[[gnu::noinline]] void recorded_free(void* block) {
  intercept_release(Call::free, block, [=] { program.real.free(block); });
}

}  // namespace

extern "C" {

MPROFILER_EXPORT void* malloc(size_t size) noexcept {
  return skips_allocation(size) ? program.real.malloc(size) : recorded_malloc(size);
}

MPROFILER_EXPORT void* calloc(size_t count, size_t size) noexcept {
  return skips_allocation(count * size) ? program.real.calloc(count, size) : recorded_calloc(count, size);
}

MPROFILER_EXPORT void* realloc(void* block, size_t size) noexcept {
  return skips_release(block) && skips_allocation(size) ? program.real.realloc(block, size)
                                                        : recorded_realloc(block, size);
}

MPROFILER_EXPORT void free(void* block) noexcept {
  if (block == nullptr) return;
  return skips_release(block) ? program.real.free(block) : recorded_free(block);
}

MPROFILER_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  int error = 0;
  intercept_allocation(Call::memalign, size, alignment, [&] {
    error = program.real.posix_memalign(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

MPROFILER_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return intercept_allocation(Call::memalign, size, alignment,
                              [=] { return program.real.aligned_alloc(alignment, size); });
}

MPROFILER_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return intercept_allocation(Call::memalign, size, alignment, [=] { return program.real.memalign(alignment, size); });
}

MPROFILER_EXPORT void* valloc(size_t size) noexcept {
  return intercept_allocation(Call::memalign, size, page_size(), [=] { return program.real.valloc(size); });
}

MPROFILER_EXPORT void* pvalloc(size_t size) noexcept {
  return intercept_allocation(Call::memalign, size, page_size(), [=] { return program.real.pvalloc(size); });
}

MPROFILER_EXPORT int malloc_trim(size_t pad) noexcept {
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  const int result = program.real.malloc_trim(pad);
  if (Thread* thread = scope.thread()) {
    record_event(*thread, {.kind = EventKind::trim, .size = pad, .stack_slot = stack_slot(*thread, caller)});
    check_break(*thread, caller);
  }
  return result;
}

MPROFILER_EXPORT int mallopt(int parameter, int value) noexcept {
  const HookScope scope(MPROFILER_CALLER());
  const int result = program.real.mallopt(parameter, value);
  if (Thread* thread = scope.thread(); thread != nullptr && result != 0) {
    record_event(*thread, {.kind = EventKind::mallopt,
                           .address = static_cast<uint64_t>(parameter),
                           .size = static_cast<uint64_t>(value)});
  }
  return result;
}

}  // extern "C"

void redirect_allocator_definitions() {
#define MPROFILER_REDIRECTION(name) {#name, address_of(program.real.name), address_of(&::name)},
  const Redirection redirections[] = {MPROFILER_HEAP_FUNCTIONS(MPROFILER_REDIRECTION)};
#undef MPROFILER_REDIRECTION
  redirect_definitions(program.allocator, redirections);
}

}  // namespace mprofiler::preload
