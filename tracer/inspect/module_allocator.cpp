#include "tracer/inspect/module_allocator.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "logformat/allocators/known_allocators.h"
#include "tracer/inspect/inspectors.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {
namespace {

const AllocatorInspector* inspector_of(std::string_view name) {
  static const AllocatorInspector knows_nothing;
  const auto inspectors = all_inspectors();
  return inspectors.contains(name) ? inspectors.at(name) : &knows_nothing;
}

ModuleAllocator collect_functions(const FindFunction& find) {
  using allocators::EntryPoint, allocators::Shape;
  if (!find("malloc")) return {};
  const auto address_of = [&](const char* name) { return find(name).start; };
  const allocators::Allocator& known = allocators::identify_allocator(address_of);
  ModuleAllocator allocator{
      .name = known.name,
      .inspector = inspector_of(known.name),
      .is_replacement = &known != &allocators::kGlibc && &known != &allocators::kUnknownAllocator};
  // Of several names for one address, the first counts.
  const auto add = [&](const EntryPoint& function) {
    const AddressSpan span = find(function.name);
    const auto is_alias = [&](const auto& other) { return other.second.start == span.start; };
    if (span && std::ranges::none_of(allocator.functions, is_alias)) allocator.functions.emplace_back(&function, span);
  };
  std::ranges::for_each(allocators::kStandardFunctions, add);
  std::ranges::for_each(allocators::kTuningFunctions, add);
  // Any other operator is seen when it calls malloc or free.
  if (allocators::has_own_operators(known, address_of)) std::ranges::for_each(allocators::kOperators, add);
  for (const EntryPoint& function : allocators::kExtensions) {
    // A trampoline cannot measure a text. It replaces a function that may throw by malloc, which suits only operators.
    if (function.shape != Shape::copies_text && function.shape != Shape::allocates_or_throws) add(function);
  }
  if (allocator.is_replacement && !known.usable_size_allocates)
    allocator.usable_size = address_of("malloc_usable_size");
  allocator.thread_cleanup = allocator.inspector->find_thread_cleanup(find);
  for (const char* name : {"mmap", "munmap", "mremap", "brk", "sbrk", "syscall"}) {
    allocator.mapping_functions.push_back(find(name));
  }
  return allocator;
}

}  // namespace

ModuleAllocator find_allocator(pid_t id, const ProcessMemory& memory, const MappedModule& module) {
  if (!module.is_program) {
    if (!module.find_export(memory, "malloc")) return {};
    return collect_functions([&](std::string_view name) {
      AddressSpan span = module.find_export(memory, name);
      // A shim may have pointed the usual name at itself.
      if (span && !module.extent.contains(span.start)) span = module.find_export(memory, "__libc_" + std::string(name));
      return span;
    });
  }
  const auto elf = ElfFile::open(open_for_reading(proc_path(id, "exe")));
  if (!elf) return {};
  // Someone's static function may be called free too, so an exported or global symbol wins.
  absl::flat_hash_map<std::string_view, ElfFile::Symbol> functions;
  for (const ElfFile::Symbol& function : elf->functions()) {
    const auto [known, is_new] = functions.try_emplace(function.name, function);
    if (function.rank > known->second.rank) known->second = function;
  }
  return collect_functions([&](std::string_view name) {
    const auto found = functions.find(name);
    if (found == functions.end()) return AddressSpan();
    const uint64_t start = module.bias + found->second.address;
    return AddressSpan{start, start + found->second.size};
  });
}

}  // namespace mprofiler::tracer
