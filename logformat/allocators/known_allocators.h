// The allocators that mprofiler knows by name: how to recognise each, and the entry points that it adds.
// Another allocator, or another prefix for the names of a known one, is one more entry in kReplacementAllocators.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "logformat/allocators/standard_functions.h"

namespace mprofiler::allocators {

// The names in these three tables are without their allocator's prefix.
inline constexpr EntryPoint kJemallocFunctions[] = {
    {"mallocx", Shape::allocates, Call::malloc, "S"},
    {"rallocx", Shape::reallocates, Call::realloc, "BS"},
    {"xallocx", Shape::resizes_in_place, Call::realloc, "BS"},
    {"dallocx", Shape::releases, Call::free, "B"},
    {"sdallocx", Shape::releases, Call::free, "B"},
};

inline constexpr EntryPoint kTcmallocFunctions[] = {
    {"malloc_skip_new_handler", Shape::allocates, Call::malloc, "S"},
    {"new", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_nothrow", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_aligned", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"newarray", Shape::allocates_or_throws, Call::new_array, "S"},
    {"newarray_nothrow", Shape::allocates_or_throws, Call::new_array, "S"},
    {"newarray_aligned", Shape::allocates_or_throws, Call::new_array, "SA"},
    {"delete", Shape::releases, Call::free, "B"},
    {"delete_sized", Shape::releases, Call::free, "B"},
    {"delete_nothrow", Shape::releases, Call::free, "B"},
    {"delete_aligned", Shape::releases, Call::free, "B"},
    {"deletearray", Shape::releases, Call::free, "B"},
    {"deletearray_sized", Shape::releases, Call::free, "B"},
    {"deletearray_nothrow", Shape::releases, Call::free, "B"},
    {"deletearray_aligned", Shape::releases, Call::free, "B"},
};

inline constexpr EntryPoint kMimallocFunctions[] = {
    {"malloc_small", Shape::allocates, Call::malloc, "S"},
    {"mallocn", Shape::allocates, Call::malloc, "CS"},
    {"zalloc", Shape::allocates, Call::calloc, "S"},
    {"zalloc_small", Shape::allocates, Call::calloc, "S"},
    {"malloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"malloc_aligned_at", Shape::allocates, Call::malloc, "S"},
    {"zalloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"calloc_aligned", Shape::allocates, Call::memalign, "CSA"},
    {"reallocf", Shape::reallocates, Call::realloc, "BS"},
    {"reallocn", Shape::reallocates, Call::realloc, "BCS"},
    {"rezalloc", Shape::reallocates, Call::realloc, "BS"},
    {"recalloc", Shape::reallocates, Call::realloc, "BCS"},
    {"realloc_aligned", Shape::reallocates, Call::realloc, "BS"},
    {"new", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_n", Shape::allocates_or_throws, Call::new_object, "CS"},
    {"new_nothrow", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_aligned", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"new_aligned_nothrow", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"heap_malloc", Shape::allocates, Call::malloc, "-S"},
    {"heap_malloc_small", Shape::allocates, Call::malloc, "-S"},
    {"heap_mallocn", Shape::allocates, Call::malloc, "-CS"},
    {"heap_zalloc", Shape::allocates, Call::calloc, "-S"},
    {"heap_calloc", Shape::allocates, Call::calloc, "-CS"},
    {"heap_malloc_aligned", Shape::allocates, Call::memalign, "-SA"},
    {"heap_zalloc_aligned", Shape::allocates, Call::memalign, "-SA"},
    {"heap_realloc", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_strdup", Shape::copies_text, Call::malloc, ""},
    {"free_size", Shape::releases, Call::free, "B"},
    {"free_aligned", Shape::releases, Call::free, "B"},
    {"free_size_aligned", Shape::releases, Call::free, "B"},
};

struct Allocator {
  const char* name;    // as a trace records it
  const char* marker;  // a symbol that only this allocator defines
  // The allocator has `functions` under this prefix, and may have the standard and derived functions under it too.
  const char* prefix = "";
  std::span<const EntryPoint> functions;
  // Its malloc_usable_size allocates when it is first called.
  bool usable_size_allocates = false;
  // A module's operator new is this allocator's if it is an alias of the first, or the module has one of the second.
  const char* operator_new_alias = nullptr;
  std::array<const char*, 2> operator_new_helpers{};
};

inline constexpr Allocator kGlibc{.name = "glibc", .marker = "_int_malloc"};
inline constexpr Allocator kUnknownAllocator{.name = "other"};

inline constexpr Allocator kReplacementAllocators[] = {
    {.name = "jemalloc",
     .marker = "mallocx",
     .functions = kJemallocFunctions,
     .operator_new_helpers = {"_ZL9handleOOMmb", "_Z13fallback_implILb0EEPvm"}},
    {.name = "tcmalloc",
     .marker = "tc_malloc",
     .prefix = "tc_",
     .functions = kTcmallocFunctions,
     .usable_size_allocates = true,
     .operator_new_alias = "tc_new"},
    {.name = "mimalloc",
     .marker = "mi_malloc",
     .prefix = "mi_",
     .functions = kMimallocFunctions,
     .operator_new_alias = "mi_new"},
};

// The allocator of a module that defines malloc. `address_of(name)` is the address of its symbol, or 0.
// Compare the result with kGlibc and kUnknownAllocator by address.
template <class AddressOf>
const Allocator& identify_allocator(const AddressOf& address_of) {
  for (const Allocator& allocator : kReplacementAllocators) {
    if (address_of(allocator.marker) != 0) return allocator;
  }
  // The marker is a local symbol, so a shared C library is known by its exports.
  const bool is_shared_glibc = address_of("gnu_get_libc_version") != 0 && address_of("__libc_malloc") != 0;
  return is_shared_glibc || address_of(kGlibc.marker) != 0 ? kGlibc : kUnknownAllocator;
}

// Whether the module's operators new and delete belong to `allocator`, and so may not call malloc and free.
template <class AddressOf>
bool has_own_operators(const Allocator& allocator, const AddressOf& address_of) {
  if (allocator.operator_new_alias != nullptr) return address_of(allocator.operator_new_alias) == address_of("_Znwm");
  return std::ranges::any_of(allocator.operator_new_helpers,
                             [&](const char* helper) { return helper != nullptr && address_of(helper) != 0; });
}

template <class Visit>
constexpr void for_each_extension(const Visit& visit) {
  for (const EntryPoint& function : kDerivedFunctions) visit(function);
  for (const Allocator& allocator : kReplacementAllocators) {
    const auto visit_with_prefix = [&](std::span<const EntryPoint> functions) {
      for (const EntryPoint& function : functions) {
        EntryPoint renamed = function;
        char* end = renamed.name;
        for (const char* letter = allocator.prefix; *letter != 0; ++letter) *end++ = *letter;
        for (const char* letter = function.name; *letter != 0; ++letter) *end++ = *letter;
        *end = 0;
        visit(renamed);
      }
    };
    if (*allocator.prefix != 0) {
      visit_with_prefix(kStandardFunctions);
      visit_with_prefix(kDerivedFunctions);
    }
    visit_with_prefix(allocator.functions);
  }
}

// Every entry point that an allocator may have besides the standard functions and the operators, by its full name.
// Look for all of them in any allocator: some imitate a part of another's interface.
inline constexpr auto kExtensions = [] {
  constexpr size_t kCount = [] {
    size_t count = 0;
    for_each_extension([&](const EntryPoint&) { ++count; });
    return count;
  }();
  std::array<EntryPoint, kCount> extensions{};
  size_t next = 0;
  for_each_extension([&](const EntryPoint& function) { extensions[next++] = function; });
  return extensions;
}();

}  // namespace mprofiler::allocators
