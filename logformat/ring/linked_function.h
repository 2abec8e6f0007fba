// How the shim comes to record an allocator that is linked into a module, and whose calls the loader never sees.
//
// The tracer finds its functions when the module is announced, which is before its code runs. It then sets
// DetourRequest::bytes before it lets the thread go on. The shim maps that much near the module, fills in the answer
// and makes another request. The tracer writes a detour for each function there, and a jump to it over the function's
// start:
//
//     function ──▶ detour ──▶ the shim's entry, with a LinkedFunction ──▶ `real`: the displaced start ──▶ the rest
#pragma once

#include <array>
#include <atomic>

#include "logformat/allocators/entry_point.h"

namespace mprofiler::ring {

// What it takes to make and record a call. Addresses are the target's.
struct AllocatorCode {
  uint64_t real = 0;
  uint64_t usable_size = 0;  // 0 if there is no such function to call
  uint64_t helper = 0;       // see allocators::helper_for
};

struct LinkedFunction {
  enum class Role : uint64_t {
    linked_in,
    in_own_library,  // the module holds only the allocator, so its own calls are not the program's
    own_operator,    // the module's own operator new or delete; the module's data may hold the blocks
  };

  allocators::EntryPoint entry;
  AllocatorCode code;
  Role role = Role::linked_in;
  uint64_t module_start = 0, module_bytes = 0;
};

// The shim's entries. The first takes any function, and keeps every register. The others are faster: they are ordinary
// functions, which take up to four arguments and then the LinkedFunction.
enum class DetourEntry : uint8_t { general, allocation, array_allocation, throwing_allocation, reallocation, release };
constexpr size_t kDetourEntries = static_cast<size_t>(DetourEntry::release) + 1;

struct DetourRequest {
  std::atomic<uint64_t> bytes;  // the shim sets it back to 0
  uint64_t module_start;
  // The answer. `space` is 0 if nothing could be mapped.
  uint64_t space;
  std::array<uint64_t, kDetourEntries> entries;
};

}  // namespace mprofiler::ring
