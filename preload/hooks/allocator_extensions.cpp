#include "preload/hooks/allocator_extensions.h"

#include <array>
#include <utility>

#include "logformat/allocators/known_allocators.h"
#include "preload/hooks/allocator_call.h"

namespace mprofiler::preload {
namespace {

using allocators::kExtensions;

ring::AllocatorCode extension_code[kExtensions.size()];

[[gnu::noinline]] Word hook_extension(size_t index, const Arguments& arguments, const CallerFrame& caller) {
  const AllocatorCall call{kExtensions[index], extension_code[index], arguments, caller};
  // The allocator's calls to itself are part of one that a hook has seen.
  return program.allocator_code.contains(caller.return_address) ? call.make() : make_recorded(call);
}

template <size_t... Index>
constexpr auto make_extension_hooks(std::index_sequence<Index...>) {
  return std::array{+[](Word a, Word b, Word c, Word d, Word e, Word f) {
    return hook_extension(Index, {a, b, c, d, e, f}, MPROFILER_CALLER());
  }...};
}

// Only mimalloc has functions that need one.
uintptr_t find_helper(const char* name) {
  char symbol[allocators::kSymbolNameBytes] = "mi_";
  for (char* end = symbol + 3; *name != 0;) *end++ = *name++;
  return program.allocator.find_address(symbol);
}

}  // namespace

void hook_allocator_extensions() {
  if (program.uses_glibc_malloc) return;
  static constexpr auto kHooks = make_extension_hooks(std::make_index_sequence<kExtensions.size()>());
  static Redirection redirections[kExtensions.size()];
  size_t count = 0;
  for (size_t index = 0; index < kExtensions.size(); ++index) {
    const uintptr_t address = program.allocator.find_address(kExtensions[index].name);
    const char* helper_name = allocators::helper_for(kExtensions[index].shape);
    const uintptr_t helper = helper_name != nullptr ? find_helper(helper_name) : 0;
    if (address == 0 || program.shim.contains(address) || (helper_name != nullptr && helper == 0)) continue;
    extension_code[index] = {.real = address, .usable_size = address_of(program.real.usable_size), .helper = helper};
    redirections[count++] = {kExtensions[index].name, address, address_of(kHooks[index])};
  }
  if (count == 0) return;
  redirect_definitions(program.allocator, {redirections, count});
  redirect_references({redirections, count});
}

}  // namespace mprofiler::preload
