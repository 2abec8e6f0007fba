#include "preload/hooks/linked_hooks.h"

#include <cerrno>
#include <utility>

#include "preload/hooks/allocator_call.h"
#include "preload/hooks/linked_fast_hooks.h"
#include "preload/hooks/own_memory.h"

MPROFILER_DEFINE_DETOUR_ENTRY(mprofiler_detour_entry, mprofiler_hook_linked_function);

namespace mprofiler::preload {
namespace {

using allocators::Shape;
using Role = ring::LinkedFunction::Role;

AddressRange module_of(const ring::LinkedFunction& function) { return {function.module_start, function.module_bytes}; }

// An operator that passes on malloc's blocks, or parts of them, is recorded at malloc. So it is only recorded here if
// its block lies in memory that is not malloc's.
Word hook_own_operator(const ring::LinkedFunction& function, const AllocatorCall& call) {
  const auto is_own = [&](Word block) { return module_of(function).contains(block) || is_own_memory(block); };
  if (call.entry.shape == Shape::releases) {
    // One form of delete may call another.
    const Word block = call.request().block;
    Thread* thread = cached_thread();
    if (!is_own(block) || (thread != nullptr && thread->block_being_deleted == block)) return call.make();
    record_release_of(call, block);
    thread = cached_thread();
    if (thread == nullptr) return call.make();
    const Word outer = std::exchange(thread->block_being_deleted, block);
    call.make();
    thread->block_being_deleted = outer;
    return 0;
  }
  forget_last_block();
  const Word block = call.make();
  if (is_own(block)) {
    record_unless_last(call, block);
  } else if (ring::ProcessHeader* header = is_own_memory_incomplete() ? connected_header() : nullptr) {
    ++header->lost_events;
  }
  return block;
}

// Below the module, since the heap grows from above a program. 0 on failure.
uintptr_t map_code_below(uintptr_t module_start, size_t bytes) {
  constexpr uintptr_t kReach = 1 << 30, kStep = 1 << 20;
  for (uintptr_t distance = bytes; distance < kReach && distance < module_start; distance += kStep) {
    const long start = system_call(SYS_mmap, page_start(module_start - distance), bytes, PROT_READ | PROT_EXEC,
                                   ring::kPlacedMemory, -1, 0);
    if (start != -EEXIST) return start > 0 ? start : 0;
  }
  return 0;
}

}  // namespace

extern "C" [[gnu::used]] void mprofiler_hook_linked_function(const ring::LinkedFunction& function,
                                                             DetourRegisters& registers, const CallerFrame& caller) {
  const AllocatorCall call{function.entry, function.code, registers.arguments, caller};
  const Thread* thread = cached_thread();
  const bool is_inner = (thread != nullptr && thread->hides_inner_calls) ||
                        (function.role == Role::in_own_library && module_of(function).contains(caller.return_address));
  const Word result = is_inner                              ? call.make()
                      : function.role == Role::own_operator ? hook_own_operator(function, call)
                                                            : make_recorded(call);
  const Shape shape = call.entry.shape;
  if (shape != Shape::releases && shape != Shape::destroys_heap && shape != Shape::starts) registers.result = result;
}

void serve_detour_requests(Thread& thread) {
  ring::DetourRequest& request = thread.header->detours;
  while (const uint64_t bytes = request.bytes.exchange(0)) {
    start_tracking_own_memory();
    request.space = map_code_below(request.module_start, bytes);
    request.entries = {address_of(mprofiler_detour_entry),       address_of(hook_linked_allocation),
                       address_of(hook_linked_array_allocation), address_of(hook_linked_throwing_allocation),
                       address_of(hook_linked_reallocation),     address_of(hook_linked_release)};
    thread.ring.request(ring::Type::sync);
  }
}

}  // namespace mprofiler::preload
