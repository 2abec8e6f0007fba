#include "preload/hooks/lifecycle.h"

#include <climits>

#include "preload/core/environment.h"
#include "preload/core/record.h"
#include "preload/elf/libc_features.h"
#include "preload/hooks/allocator_extensions.h"
#include "preload/hooks/heap_hooks.h"
#include "preload/hooks/hook_scope.h"
#include "preload/hooks/process_hooks.h"
#include "preload/hooks/seccomp_hooks.h"

extern "C" int __cxa_atexit(void (*function)(void*), void* argument, void* module);

namespace mprofiler::preload {
namespace {

void end_thread(void* rounds_so_far) {
  // The program's own key destructors may allocate in any round, so this waits for the last.
  if (address_of(rounds_so_far) < PTHREAD_DESTRUCTOR_ITERATIONS) {
    libc.set_key(program.thread_end_key, static_cast<char*>(rounds_so_far) + 1);
    return;
  }
  record_thread_end();
}

void create_thread_end_key() {
  pthread_key_t key = 0;
  if (libc.create_key != nullptr && libc.create_key(&key, end_thread) == 0) program.thread_end_key = key;
}

// With a priority, so that it runs before the constructor in attach/.
[[gnu::constructor(101)]] void construct_shim() { begin_program(); }

// A handler that is added during exit runs after the destructors of all libraries, and reuses a slot.
[[gnu::destructor]] void destruct_shim() {
  __cxa_atexit([](void*) { announce_exit(); }, nullptr, nullptr);
}

}  // namespace

void start_shim_once() {
  learn_machine();
  // Preloaded, the shim comes before the C library in the loader's list.
  const bool was_attached = !find_definition("gnu_get_libc_version", LoadedModule::shim()).module;
  if (!was_attached) start_with_forbidden_calls(inherited_forbidden_calls(initial_environment()));
  test_memory_probe();
  find_libc_features();
  learn_program(was_attached);
  create_thread_end_key();
  if (program.was_attached) {
    // Other threads may fork at any time from now on, and a child must not inherit a lock that is held.
    system_call(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK);
    return;
  }

  set_rendezvous(find_variable(initial_environment(), ring::kSessionVariable));
  if (!inherited.has_rendezvous || program.is_static) return;
  if (program.uses_glibc_malloc) redirect_allocator_definitions();
  hook_allocator_extensions();
  redirect_confining_definitions();
  hook_pidfd_spawn();
}

bool find_thread_library() {
  if (program.real.pthread_create != nullptr) return true;
  // Without the library the program has one thread, so nothing else changes the loader's list or reads these.
  const uintptr_t create = find_real("pthread_create").address;
  if (create == 0) return false;
  find_libc_features();
  create_thread_end_key();
  program.real.thrd_create = reinterpret_cast<decltype(&thrd_create)>(find_real("thrd_create").address);
  program.real.pthread_create = reinterpret_cast<decltype(&pthread_create)>(create);
  return true;
}

void begin_program() {
  join_recording();
  // A child connects at once, since later it may have locked itself into a sandbox.
  pthread_atfork(nullptr, nullptr, join_recording);
  hide_added_variables();
}

[[gnu::noinline]] void record_thread_end() {
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread()) {
    record_thread_name(*thread);
    record_event(*thread, {.kind = EventKind::thread_end});
    offer_for_reuse(*thread);
  }
}

[[gnu::noinline]] void join_recording() { const HookScope scope(MPROFILER_CALLER()); }

[[gnu::noinline]] void announce_exit() {
  if (process.header == nullptr || is_vfork_child()) return;
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread()) thread->ring.request(ring::Type::exit);
}

}  // namespace mprofiler::preload

// AddressSanitizer's runtime refuses to start unless it is the first library.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() { return "verify_asan_link_order=0"; }
