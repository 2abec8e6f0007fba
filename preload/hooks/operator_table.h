// What each operator new and delete forwards to. Found on first use, because the C++ runtime can arrive late, with a
// plugin of a C program.
#pragma once

#include <atomic>
#include <cstdint>
#include <iterator>

#include "logformat/allocators/standard_functions.h"

namespace mprofiler::preload {

using allocators::Operator;
constexpr size_t kOperatorCount = std::size(allocators::kOperators);

enum class Provider : uint8_t {
  unknown,
  // The C++ runtime, which only calls the C allocator. The hook makes that call itself, and records the size that
  // the program asked for.
  runtime,
  // The allocator, which may serve it without any C function. The hook forwards and records.
  allocator,
  // Anyone else, or the runtime in a program that replaces some of the family. The hook only forwards, and whatever
  // reaches the C allocator is recorded there.
  other,
};

struct RealOperator {
  std::atomic<Provider> provider;
  uintptr_t address;
  const void* module;  // its link_map
};

extern RealOperator real_operators[kOperatorCount];

Provider find_operators(Operator wanted);

inline Provider provider_of(Operator wanted) {
  const Provider provider = real_operators[static_cast<uint8_t>(wanted)].provider.load(std::memory_order_acquire);
  return provider != Provider::unknown ? provider : find_operators(wanted);
}

// For every block that the loader frees: it may be the link_map of a provider.
void forget_operators_of(const void* block);

}  // namespace mprofiler::preload
