#include "preload/core/program.h"

#include "logformat/allocators/known_allocators.h"

namespace mprofiler::preload {

constinit Program program;
constinit ReplacedDefinitions replaced_definitions;

namespace {

template <class Function>
void bind_function(Function*& pointer, uintptr_t address) {
  pointer = reinterpret_cast<Function*>(address);
}

}  // namespace

Definition find_real(const char* name) {
  if (!program.was_attached) {
    if (const Definition next = find_definition(name, LoadedModule::shim()); next.module) return next;
  }
  Definition first = find_definition(name, LoadedModule::first());
  for (const Redirection& replaced : replaced_definitions.all()) {
    if (replaced.to == first.address) first.address = replaced.from;
  }
  return first;
}

void learn_program(bool was_attached) {
  program.was_attached = was_attached;
#define MPROFILER_BIND(name) bind_function(program.real.name, find_real(#name).address);
  MPROFILER_HEAP_FUNCTIONS(MPROFILER_BIND)
  MPROFILER_MAPPING_FUNCTIONS(MPROFILER_BIND)
  MPROFILER_THREAD_FUNCTIONS(MPROFILER_BIND)
  MPROFILER_PROCESS_FUNCTIONS(MPROFILER_BIND)
  MPROFILER_CONFINING_FUNCTIONS(MPROFILER_BIND)
#undef MPROFILER_BIND

  const LoadedModule first = LoadedModule::first();
  bind_function(program.real.clock_gettime, find_definition("__vdso_clock_gettime", first).address);
  // glibc describes the field for debuggers as: bits, count, offset.
  if (const uintptr_t field = find_definition("_thread_db_pthread_tid", first).address) {
    program.tid_offset = at_address<const uint32_t[3]>(field)[2];
  }

  program.defines_malloc = first.find_symbol("malloc") != nullptr;
  program.allocator = find_real("malloc").module;
  const allocators::Allocator& allocator =
      allocators::identify_allocator([](const char* name) { return program.allocator.find_address(name); });
  program.allocator_name = allocator.name;
  program.uses_glibc_malloc = &allocator == &allocators::kGlibc;
  if (!program.uses_glibc_malloc) {
    program.allocator_code = program.allocator.extent();
    // An unknown allocator's malloc_usable_size may not be safe to call: AddressSanitizer's aborts while it starts.
    if (&allocator != &allocators::kUnknownAllocator) {
      bind_function(program.real.usable_size, program.allocator.find_address("malloc_usable_size"));
    }
  }
  if (program.is_static) {
    program.allocator = first;
    program.defines_malloc = !program.uses_glibc_malloc;
  }
  program.shim = LoadedModule::shim().extent();
  for (LoadedModule module = first; module; module = module.next()) {
    if (module.has_soname_prefix("ld-linux")) program.loader = module.extent(PF_X);
  }
  program.is_known = true;
}

uint64_t monotonic_time() {
  timespec now{};
  if (program.real.clock_gettime != nullptr) {
    // On some machines the precise clock makes the system call, and in strict seccomp mode it faults.
    program.real.clock_gettime(is_forbidden(kClockCall) ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC, &now);
  } else {
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  }
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

}  // namespace mprofiler::preload
