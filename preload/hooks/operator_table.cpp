#include "preload/hooks/operator_table.h"

#include "preload/core/connection.h"
#include "preload/hooks/lifecycle.h"

namespace mprofiler::preload {
namespace {

bool is_cxx_runtime(LoadedModule module) {
  return module.has_soname_prefix("libstdc++.so") || module.has_soname_prefix("libc++.so") ||
         module.has_soname_prefix("libc++abi.so");
}

}  // namespace

constinit RealOperator real_operators[kOperatorCount]{};

Provider find_operators(Operator wanted) {
  start_shim();
  // Keeps the loader's list safe to walk.
  const LockHeld lock(process.module_lock);
  bool is_all_runtime = !program.defines_malloc;
  for (const allocators::EntryPoint& entry : allocators::kOperators) {
    const LoadedModule first = find_definition(entry.name, LoadedModule::first()).module;
    is_all_runtime &= !first || is_cxx_runtime(first);
  }
  for (unsigned index = 0; index < kOperatorCount; ++index) {
    const Definition definition = find_real(allocators::kOperators[index].name);
    RealOperator& real = real_operators[index];
    if (!definition.module || real.provider != Provider::unknown) continue;
    real.address = definition.address;
    real.module = definition.module.map();
    real.provider = is_all_runtime                           ? Provider::runtime
                    : definition.module == program.allocator ? Provider::allocator
                                                             : Provider::other;
  }
  // If no module defines the operator, its caller could only be loaded because the shim does. It gets malloc.
  const Provider provider = real_operators[static_cast<uint8_t>(wanted)].provider;
  return provider == Provider::unknown ? Provider::runtime : provider;
}

void forget_operators_of(const void* block) {
  bool was_provider = false;
  for (const RealOperator& real : real_operators) was_provider |= real.module == block;
  if (!was_provider) return;
  for (RealOperator& real : real_operators) {
    real.provider = Provider::unknown;
    real.module = nullptr;
  }
}

}  // namespace mprofiler::preload
