// Memory that the program takes from the kernel itself, or has the C library take for a thread's stack. The allocator's
// own mappings are the heap, and left out.
#include <sys/uio.h>

#include <cstdarg>

#include "preload/elf/libc_features.h"
#include "preload/hooks/allocator_call.h"
#include "preload/hooks/intercept.h"
#include "preload/hooks/lifecycle.h"
#include "preload/hooks/own_memory.h"
#include "preload/hooks/pymalloc_hooks.h"
#include "preload/runtimes/python_interpreter.h"

namespace mprofiler::preload {
namespace {

// A HookScope that records nothing for the allocator, which may be half-way through starting itself.
class MappingScope {
 public:
  [[gnu::always_inline]] MappingScope() : caller_(MPROFILER_CALLER()) {
    start_shim();
    const Thread* known = cached_thread();
    if (!program.allocator_code.contains(caller_.return_address) && (known == nullptr || !is_in_allocator(*known))) {
      thread_ = enter_slowly(caller_.return_address, nullptr);
    }
  }
  MappingScope(const MappingScope&) = delete;
  ~MappingScope() {
    if (thread_ != nullptr) thread_->is_in_hook = false;
  }

  Thread* thread() const { return thread_; }
  bool is_called_by_python() const { return interpreter.extent.contains(caller_.return_address); }

  void mapped(Call call, const void* start, size_t size, bool is_file = false) const {
    if (thread_ == nullptr) return;
    add_own_memory({address_of(start), size});
    record_event(*thread_, {.kind = EventKind::map,
                            .call = call,
                            .address = address_of(start),
                            .size = size,
                            .usable = is_file ? 1U : 0U,
                            .stack_slot = stack_slot(*thread_, caller_)});
  }

  void unmapping(Call call, const void* start, size_t size) const {
    if (thread_ == nullptr) return;
    remove_own_memory({address_of(start), size});
    record_event(*thread_, {.kind = EventKind::unmap, .call = call, .address = address_of(start), .size = size});
  }

  void failed_to_unmap(const void* start, size_t size) const {
    if (thread_ == nullptr) return;
    add_own_memory({address_of(start), size});
    thread_->ring.write(ring::Type::call_failed, {});
  }

  void attached(const void* start) const {
    if (thread_ == nullptr) return;
    record_event(
        *thread_,
        {.kind = EventKind::shm_attach, .address = address_of(start), .stack_slot = stack_slot(*thread_, caller_)});
  }

  void created_thread(const pthread_t* id, size_t supplied_stack) const {
    if (thread_ == nullptr || (program.was_attached && thread_->header->has_own_filter != 0)) return;
    // The new thread may unmap the memory that holds its id at any instant, so only the kernel can read that safely.
    update_forbidden_calls();
    uintptr_t descriptor = 0;
    const iovec copy{&descriptor, sizeof descriptor}, original{const_cast<pthread_t*>(id), sizeof descriptor};
    if (system_call(SYS_process_vm_readv, thread_->tid, &copy, 1, &original, 1, 0) != sizeof descriptor) return;
    if (descriptor >= kUserSpaceEnd || supplied_stack > descriptor) return;
    record_event(*thread_, {.kind = EventKind::thread_create,
                            .address = descriptor,
                            .size = supplied_stack,
                            .usable = supplied_stack != 0 ? 1U : 0U,
                            .stack_slot = stack_slot(*thread_, caller_)});
  }

  void moved_break(uintptr_t before) const {
    if (thread_ == nullptr) return;
    check_break(*thread_, caller_, address_of(__curbrk) < before);
    const uintptr_t after = address_of(__curbrk);
    if (after > before) mapped(Call::sbrk, reinterpret_cast<void*>(before), after - before);
    if (after < before) unmapping(Call::sbrk, __curbrk, before - after);
  }

 private:
  KeptCaller caller_;
  Thread* thread_ = nullptr;
};

// The kernel refuses any other range, and a refused munmap must not be recorded.
bool is_valid_range(const void* start, size_t size) {
  return address_of(start) % page_size() == 0 && size != 0 && size < kUserSpaceEnd &&
         address_of(start) < kUserSpaceEnd - size;
}

// Without a stack of the program's, glibc gives the address 0, or that minus the size.
size_t size_of_supplied_stack(const pthread_attr_t* attributes) {
  void* start = nullptr;
  size_t size = 0;
  if (attributes == nullptr || libc.get_stack(attributes, &start, &size) != 0) return 0;
  return start != nullptr && address_of(start) + size != 0 ? size : 0;
}

}  // namespace

extern "C" {

MPROFILER_EXPORT void* mmap(void* hint, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  const MappingScope scope;
  void* start = program.real.mmap(hint, size, protection, flags, file, offset);
  if (start != MAP_FAILED) scope.mapped(Call::mmap, start, size, (flags & MAP_ANONYMOUS) == 0);
  if (scope.is_called_by_python()) hook_pymalloc(scope.thread(), size);
  return start;
}

MPROFILER_EXPORT [[gnu::alias("mmap")]] void* mmap64(void*, size_t, int, int, int, off64_t) noexcept;

MPROFILER_EXPORT int munmap(void* start, size_t size) noexcept {
  const MappingScope scope;
  if (is_valid_range(start, size)) scope.unmapping(Call::munmap, start, page_end(size));
  if (scope.is_called_by_python()) wait_for_python_readers();
  return program.real.munmap(start, size);
}

MPROFILER_EXPORT void* mremap(void* old_start, size_t old_size, size_t size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);

  const MappingScope scope;
  const bool gives_up_old = is_valid_range(old_start, old_size) && (flags & MREMAP_DONTUNMAP) == 0;
  if (gives_up_old) scope.unmapping(Call::mremap, old_start, page_end(old_size));
  void* start = program.real.mremap(old_start, old_size, size, flags, wanted);
  if (start != MAP_FAILED) scope.mapped(Call::mremap, start, size);
  if (start == MAP_FAILED && gives_up_old) scope.failed_to_unmap(old_start, old_size);
  return start;
}

MPROFILER_EXPORT void* sbrk(intptr_t increment) noexcept {
  const MappingScope scope;
  void* before = program.real.sbrk(increment);
  if (increment != 0 && address_of(before) != UINTPTR_MAX) scope.moved_break(address_of(before));
  return before;
}

MPROFILER_EXPORT int brk(void* end) noexcept {
  const MappingScope scope;
  const auto before = static_cast<uintptr_t>(system_call(SYS_brk, 0));
  const int result = program.real.brk(end);
  if (result == 0) scope.moved_break(before);
  return result;
}

MPROFILER_EXPORT void* shmat(int segment, const void* hint, int flags) noexcept {
  const MappingScope scope;
  void* start = program.real.shmat(segment, hint, flags);
  if (start != MAP_FAILED) scope.attached(start);
  return start;
}

// These two allocate, so they run outside any scope.
MPROFILER_EXPORT int pthread_create(pthread_t* created, const pthread_attr_t* attributes, void* (*run)(void*),
                                    void* argument) noexcept {
  start_shim();
  if (!find_thread_library()) return ENOSYS;
  const size_t supplied_stack = size_of_supplied_stack(attributes);
  const int error = program.real.pthread_create(created, attributes, run, argument);
  if (error == 0) MappingScope().created_thread(created, supplied_stack);
  return error;
}

MPROFILER_EXPORT int thrd_create(thrd_t* created, thrd_start_t run, void* argument) {
  start_shim();
  if (!find_thread_library()) return thrd_error;
  const int result = program.real.thrd_create(created, run, argument);
  if (result == thrd_success) MappingScope().created_thread(created, 0);
  return result;
}

}  // extern "C"

}  // namespace mprofiler::preload
