#include "preload/hooks/allocator_extensions.h"

#include <array>
#include <utility>

#include "logformat/allocators/known_allocators.h"
#include "preload/hooks/intercept.h"
#include "preload/system/strings.h"

namespace mprofiler::preload {
namespace {

using allocators::kExtensions;
using allocators::Shape;

// All of them take at most five arguments, in integer registers.
using Word = uintptr_t;
using Extension = Word (*)(Word, Word, Word, Word, Word);

Extension real_extensions[kExtensions.size()];

// A hook jumps here, so this function's caller is the program.
[[gnu::noinline]] Word hook_extension(Word a, Word b, Word c, Word d, Word e, size_t index) {
  const allocators::EntryPoint& extension = kExtensions[index];
  Word result = 0;
  const auto real = [&] { return reinterpret_cast<void*>(result = real_extensions[index](a, b, c, d, e)); };
  // The allocator's calls to itself are part of one that a hook has seen.
  if (program.allocator_code.contains(address_of(__builtin_return_address(0)))) return real(), result;

  const Word arguments[] = {a, b, c, d, e};
  const allocators::Request request = extension.decode([&](size_t at) { return arguments[at]; });
  void* const block = reinterpret_cast<void*>(request.block);
  const size_t size = request.size, alignment = request.alignment;
  switch (extension.shape) {
    case Shape::allocates:
      intercept_allocation(extension.call, size, alignment, real);
      break;
    case Shape::allocates_or_throws:
      intercept_throwing(extension.call, size, alignment, real);
      break;
    case Shape::stores_result:
      intercept_allocation(extension.call, size, alignment, [&] {
        return real(), static_cast<int>(result) == 0 ? at_address<void*>(request.result_address) : nullptr;
      });
      break;
    case Shape::copies_text: {
      const CallerFrame& caller = MPROFILER_CALLER();
      const HookScope scope(caller);
      char* copy = static_cast<char*>(real());
      if (scope.thread() != nullptr && copy != nullptr &&
          !is_left_out_by_sampling(*scope.thread(), length_of(copy) + 1)) {
        record_allocation(*scope.thread(), {*scope.thread(), caller}, Call::malloc, copy, length_of(copy) + 1, 0);
      }
      break;
    }
    case Shape::reallocates:
      intercept_reallocation(block, size, real);
      break;
    case Shape::resizes_in_place:
      intercept_reallocation(block, size, [&] { return real(), result >= size ? block : nullptr; });
      break;
    case Shape::releases:
      intercept_release(extension.call, block, real);
      break;
    case Shape::trims:
    case Shape::sets_option:
      real();
      break;
  }
  return result;
}

template <size_t... Index>
constexpr std::array<Extension, kExtensions.size()> make_extension_hooks(std::index_sequence<Index...>) {
  return {+[](Word a, Word b, Word c, Word d, Word e) { return hook_extension(a, b, c, d, e, Index); }...};
}

}  // namespace

void hook_allocator_extensions() {
  if (program.uses_glibc_malloc) return;
  static constexpr auto kHooks = make_extension_hooks(std::make_index_sequence<kExtensions.size()>());
  static Redirection redirections[kExtensions.size()];
  size_t count = 0;
  for (size_t index = 0; index < kExtensions.size(); ++index) {
    const uintptr_t address = program.allocator.find_address(kExtensions[index].name);
    if (address == 0 || program.shim.contains(address)) continue;
    real_extensions[index] = reinterpret_cast<Extension>(address);
    redirections[count++] = {kExtensions[index].name, address, address_of(kHooks[index])};
  }
  if (count == 0) return;
  redirect_definitions(program.allocator, {redirections, count});
  redirect_references({redirections, count});
}

}  // namespace mprofiler::preload
