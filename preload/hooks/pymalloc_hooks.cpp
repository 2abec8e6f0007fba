#include "preload/hooks/pymalloc_hooks.h"

#include "preload/hooks/intercept.h"
#include "preload/runtimes/python_interpreter.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

// PyMemAllocatorEx.
struct PythonAllocator {
  void* context;
  void* (*allocate)(void* context, size_t size);
  void* (*allocate_zeroed)(void* context, size_t count, size_t size);
  void* (*reallocate)(void* context, void* block, size_t size);
  void (*release)(void* context, void* block);
};

// PyMethodDef.
struct PythonMethod {
  const char* name;
  void* (*function)(void* module, void* arguments);
  int flags;
};

enum PythonDomain : int { kMemoryDomain = 1, kObjectDomain = 2 };
using AccessAllocator = void (*)(PythonDomain, PythonAllocator*);

constinit PythonAllocator pymalloc{};
constinit AccessAllocator get_python_allocator = nullptr, set_python_allocator = nullptr;
constinit decltype(PythonMethod::function) print_python_statistics = nullptr;

// Since pymalloc last mapped an arena. The GIL guards it.
constinit bool has_hook_run = true;
constinit bool has_reported_removal = false;

bool is_object_size(size_t size) { return size - 1 < python::kLargestObject; }

// The hooks outlast the recording that installed them, and a later one may have --no-python.
bool records_objects() { return process.complete_stack != nullptr; }

// All of these come after the real call, which may enter the hooks of malloc and mmap. The GIL keeps them in order.
[[gnu::always_inline]] inline void record_object(Thread& thread, const CallerFrame& caller, Call call, void* block,
                                                 size_t size) {
  const uintptr_t address = address_of(block);
  if (address == thread.last_allocated || !records_objects() || is_left_out_by_sampling(thread, size)) return;
  if (!interpreter.are_objects_settled.load(std::memory_order_relaxed)) interpreter.are_objects_settled = true;
  const uint32_t slot = stack_slot(thread, caller);
  const size_t slack = -size % python::kObjectAlignment;
  const uint8_t extra_spacing = process.sample_filter != nullptr ? count_sampled_block(thread, address, size) : 0;
  if (extra_spacing == 0) [[likely]] {
    return thread.ring.write_ordered(ring::Type::object_allocate, ring::pack_details(call, Placement::unknown, slack),
                                     address, size << 32 | slot);
  }
  record_event(thread, {.kind = EventKind::extra_object_allocate,
                        .call = call,
                        .address = address,
                        .size = size,
                        .usable = size + slack,
                        .stack_slot = slot,
                        .alignment_log2 = extra_spacing});
}

[[gnu::always_inline]] inline void record_object_release(Thread& thread, Call call, uintptr_t address) {
  if (address == thread.last_released || !records_objects()) return;
  thread.ring.write_ordered(ring::Type::object_release, ring::pack_details(call, Placement::unknown, 0), address);
}

template <class Real>
[[gnu::always_inline]] inline void* intercept_object(Call call, size_t size, const Real& real) {
  void* block = real();
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  if (scope.thread() != nullptr && block != nullptr) record_object(*scope.thread(), caller, call, block, size);
  return block;
}

// Apart from the hooks, so that a call that is only passed on leaves no frame of the shim on the stack.
[[gnu::noinline]] void* recorded_object(void* context, size_t size) {
  return intercept_object(Call::malloc, size, [=] { return pymalloc.allocate(context, size); });
}

[[gnu::noinline]] void* recorded_zeroed_object(void* context, size_t count, size_t size) {
  return intercept_object(Call::calloc, count * size, [=] { return pymalloc.allocate_zeroed(context, count, size); });
}

[[gnu::noinline]] void recorded_object_release(void* context, void* block) {
  pymalloc.release(context, block);
  const HookScope scope(MPROFILER_CALLER());
  if (Thread* thread = scope.thread()) record_object_release(*thread, Call::free, address_of(block));
}

void* allocate_object(void* context, size_t size) {
  has_hook_run = true;
  return !is_object_size(size) || skips_allocation(size) ? pymalloc.allocate(context, size)
                                                         : recorded_object(context, size);
}

void* allocate_zeroed_object(void* context, size_t count, size_t size) {
  has_hook_run = true;
  return !is_object_size(count * size) || skips_allocation(count * size)
             ? pymalloc.allocate_zeroed(context, count, size)
             : recorded_zeroed_object(context, count, size);
}

void* reallocate_object(void* context, void* old_block, size_t size) {
  has_hook_run = true;
  void* block = pymalloc.reallocate(context, old_block, size);
  const CallerFrame& caller = MPROFILER_CALLER();
  const HookScope scope(caller);
  Thread* thread = scope.thread();
  if (thread == nullptr || block == nullptr) return block;
  if (old_block != nullptr && may_be_recorded(old_block)) {
    record_object_release(*thread, Call::realloc, address_of(old_block));
  }
  if (is_object_size(size)) record_object(*thread, caller, Call::realloc, block, size);
  return block;
}

void release_object(void* context, void* block) {
  return block == nullptr || skips_release(block) ? pymalloc.release(context, block)
                                                  : recorded_object_release(context, block);
}

// sys._debugmallocstats() says nothing of pymalloc unless it finds pymalloc's own function in the table.
void* print_statistics_unhooked(void* module, void* arguments) {
  PythonAllocator current{};
  get_python_allocator(kObjectDomain, &current);
  if (current.allocate != allocate_object) return print_python_statistics(module, arguments);
  PythonAllocator unhooked = current;
  unhooked.allocate = pymalloc.allocate;
  set_python_allocator(kObjectDomain, &unhooked);
  void* result = print_python_statistics(module, arguments);
  set_python_allocator(kObjectDomain, &current);
  return result;
}

PythonMethod* find_method_without_arguments(const char* name) {
  constexpr int kNoArguments = 4;
  const AddressRange module = interpreter.extent;
  for (const Elf64_Phdr& segment : interpreter.module.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const uintptr_t start = interpreter.module.bias() + segment.p_vaddr, end = start + segment.p_filesz;
    for (uintptr_t at = (start + 7) & ~uintptr_t{7}; at + sizeof(PythonMethod) <= end; at += sizeof at) {
      auto& method = at_address<PythonMethod>(at);
      if (method.flags == kNoArguments && module.contains(address_of(method.name)) &&
          module.contains(address_of(method.function)) && is_readable(address_of(method.name) & ~uintptr_t{7}) &&
          are_equal(method.name, name)) {
        return &method;
      }
    }
  }
  return nullptr;
}

bool install_pymalloc_hooks() {
  if (process.complete_stack == nullptr || interpreter.release.layout == nullptr || interpreter.are_objects_settled) {
    return false;
  }
  const auto find = [](const char* name) { return interpreter.module.find_address(name); };
  const auto current_name = reinterpret_cast<const char* (*)()>(find("_PyMem_GetCurrentAllocatorName"));
  get_python_allocator = reinterpret_cast<AccessAllocator>(find("PyMem_GetAllocator"));
  set_python_allocator = reinterpret_cast<AccessAllocator>(find("PyMem_SetAllocator"));
  if (current_name == nullptr || get_python_allocator == nullptr || set_python_allocator == nullptr) return false;
  const char* name = current_name();
  if (name == nullptr || !are_equal(name, "pymalloc")) return false;

  // The context stays, so another thread may use the table while it changes.
  get_python_allocator(kObjectDomain, &pymalloc);
  PythonAllocator hooks{pymalloc.context, allocate_object, allocate_zeroed_object, reallocate_object, release_object};
  for (const PythonDomain domain : {kMemoryDomain, kObjectDomain}) set_python_allocator(domain, &hooks);
  // A method that is already replaced is not found, since its function is outside the interpreter.
  if (PythonMethod* method = find_method_without_arguments("_debugmallocstats")) {
    print_python_statistics = method->function;
    method->function = print_statistics_unhooked;
  }
  return true;
}

}  // namespace

void hook_pymalloc(Thread* thread, size_t mapped_bytes) {
  constexpr size_t kSmallArena = 256 << 10, kLargeArena = 1 << 20;
  const bool is_arena = mapped_bytes == kSmallArena || mapped_bytes == kLargeArena;
  if (install_pymalloc_hooks() || pymalloc.allocate == nullptr || !is_arena) return;
  // A whole arena was filled past the hooks, as happens when a program starts its interpreter a second time.
  if (!has_hook_run && thread != nullptr && !has_reported_removal) {
    has_reported_removal = true;
    report_python_obstacle(*thread, python::Obstacle::hooks_removed);
  }
  has_hook_run = false;
}

void hook_pymalloc_after_attach() {
  if (install_pymalloc_hooks()) interpreter.are_objects_settled = true;
}

}  // namespace mprofiler::preload
