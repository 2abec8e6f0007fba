// Does for a shim that was loaded late what the loader's search order does for a preloaded one: it sends the allocator
// calls of all modules, and of those still to come, to the hooks. This is never undone, since without a recording a
// hook only passes its call on.
#include "preload/core/program.h"
#include "preload/elf/redirect.h"
#include "preload/hooks/allocator_extensions.h"
#include "preload/hooks/operator_table.h"

namespace mprofiler::preload {
namespace {

// The exec family is left alone, since an attach does not follow an exec.
#define MPROFILER_NAME(name) #name,
// clang-format off
constexpr const char* kRedirectedNames[] = {
    MPROFILER_HEAP_FUNCTIONS(MPROFILER_NAME) MPROFILER_MAPPING_FUNCTIONS(MPROFILER_NAME)
    MPROFILER_THREAD_FUNCTIONS(MPROFILER_NAME) MPROFILER_CONFINING_FUNCTIONS(MPROFILER_NAME)
    "mmap64", "_exit", "_Exit"};
// clang-format on
#undef MPROFILER_NAME

static_assert(std::size(kRedirectedNames) + kOperatorCount <= ReplacedDefinitions::kCapacity);

void redirect_function(const char* name) {
  const Definition real = find_real(name);
  // A program calls its own definitions directly.
  if (!real.module || real.module == LoadedModule::first()) return;
  const Redirection redirection{.name = name, .from = real.address, .to = LoadedModule::shim().find_address(name)};
  replaced_definitions.add(redirection);
  redirect_definitions(real.module, {&redirection, 1});
}

// A constructor holds the loader's lock, so no module is loading or unloading.
[[gnu::constructor]] void redirect_program() {
  if (!program.was_attached) return;
  // Other threads enter the hooks from the first change on.
  find_operators(Operator::new_object);
  for (const char* name : kRedirectedNames) redirect_function(name);
  for (const allocators::EntryPoint& entry : allocators::kOperators) redirect_function(entry.name);
  redirect_references(replaced_definitions.all());
  redirect_loader_pointers(replaced_definitions.all());
  hook_allocator_extensions();
}

}  // namespace
}  // namespace mprofiler::preload
