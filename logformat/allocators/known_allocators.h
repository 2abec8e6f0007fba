// The allocators that mprofiler knows by name: how to recognise each, and the entry points that it adds.
// Another allocator is one more entry in kReplacementAllocators.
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

// Without any prefix. The others take their first memory in an allocation.
inline constexpr EntryPoint kConstructors[] = {{"jemalloc_constructor", Shape::starts, Call::none, ""}};

inline constexpr EntryPoint kTcmallocFunctions[] = {
    {"malloc_skip_new_handler", Shape::allocates, Call::malloc, "S"},
    {"new", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_nothrow", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_aligned", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"new_aligned_nothrow", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"newarray", Shape::allocates_or_throws, Call::new_array, "S"},
    {"newarray_nothrow", Shape::allocates_or_throws, Call::new_array, "S"},
    {"newarray_aligned", Shape::allocates_or_throws, Call::new_array, "SA"},
    {"newarray_aligned_nothrow", Shape::allocates_or_throws, Call::new_array, "SA"},
    {"delete", Shape::releases, Call::free, "B"},
    {"delete_sized", Shape::releases, Call::free, "B"},
    {"delete_nothrow", Shape::releases, Call::free, "B"},
    {"delete_aligned", Shape::releases, Call::free, "B"},
    {"delete_sized_aligned", Shape::releases, Call::free, "B"},
    {"delete_aligned_nothrow", Shape::releases, Call::free, "B"},
    {"deletearray", Shape::releases, Call::free, "B"},
    {"deletearray_sized", Shape::releases, Call::free, "B"},
    {"deletearray_nothrow", Shape::releases, Call::free, "B"},
    {"deletearray_aligned", Shape::releases, Call::free, "B"},
    {"deletearray_sized_aligned", Shape::releases, Call::free, "B"},
    {"deletearray_aligned_nothrow", Shape::releases, Call::free, "B"},
};

// With an offset ("_at"), it is not the block's start that is aligned.
inline constexpr EntryPoint kMimallocFunctions[] = {
    {"malloc_small", Shape::allocates, Call::malloc, "S"},
    {"mallocn", Shape::allocates, Call::malloc, "CS"},
    {"malloc_aligned_at", Shape::allocates, Call::malloc, "S"},
    {"zalloc", Shape::allocates, Call::calloc, "S"},
    {"zalloc_small", Shape::allocates, Call::calloc, "S"},
    {"zalloc_aligned_at", Shape::allocates, Call::calloc, "S"},
    {"calloc_aligned_at", Shape::allocates, Call::calloc, "CS"},
    {"malloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"zalloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"calloc_aligned", Shape::allocates, Call::memalign, "CSA"},
    {"reallocn", Shape::reallocates, Call::realloc, "BCS"},
    {"realloc_aligned", Shape::reallocates, Call::realloc, "BS"},
    {"realloc_aligned_at", Shape::reallocates, Call::realloc, "BS"},
    {"rezalloc", Shape::reallocates, Call::realloc, "BS"},
    {"rezalloc_aligned", Shape::reallocates, Call::realloc, "BS"},
    {"rezalloc_aligned_at", Shape::reallocates, Call::realloc, "BS"},
    {"recalloc", Shape::reallocates, Call::realloc, "BCS"},
    {"recalloc_aligned", Shape::reallocates, Call::realloc, "BCS"},
    {"recalloc_aligned_at", Shape::reallocates, Call::realloc, "BCS"},
    {"aligned_recalloc", Shape::reallocates, Call::realloc, "BCS"},
    {"aligned_offset_recalloc", Shape::reallocates, Call::realloc, "BCS"},
    {"expand", Shape::reallocates, Call::realloc, "BS"},
    {"_expand", Shape::reallocates, Call::realloc, "BS"},
    {"new", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_n", Shape::allocates_or_throws, Call::new_object, "CS"},
    {"new_nothrow", Shape::allocates_or_throws, Call::new_object, "S"},
    {"new_aligned", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"new_aligned_nothrow", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"new_realloc", Shape::reallocates_or_throws, Call::realloc, "BS"},
    {"new_reallocn", Shape::reallocates_or_throws, Call::realloc, "BCS"},
    {"mbsdup", Shape::copies_text, Call::malloc, ""},
    {"realpath", Shape::copies_text, Call::malloc, "-D"},
    {"dupenv_s", Shape::copies_text, Call::malloc, "R"},
    {"wcsdup", Shape::copies_wide_text, Call::malloc, ""},
    {"free_size", Shape::releases, Call::free, "B"},
    {"free_aligned", Shape::releases, Call::free, "B"},
    {"free_size_aligned", Shape::releases, Call::free, "B"},

    {"heap_malloc", Shape::allocates, Call::malloc, "-S"},
    {"heap_malloc_small", Shape::allocates, Call::malloc, "-S"},
    {"heap_mallocn", Shape::allocates, Call::malloc, "-CS"},
    {"heap_malloc_aligned_at", Shape::allocates, Call::malloc, "-S"},
    {"heap_zalloc", Shape::allocates, Call::calloc, "-S"},
    {"heap_calloc", Shape::allocates, Call::calloc, "-CS"},
    {"heap_zalloc_aligned_at", Shape::allocates, Call::calloc, "-S"},
    {"heap_calloc_aligned_at", Shape::allocates, Call::calloc, "-CS"},
    {"heap_malloc_aligned", Shape::allocates, Call::memalign, "-SA"},
    {"heap_zalloc_aligned", Shape::allocates, Call::memalign, "-SA"},
    {"heap_calloc_aligned", Shape::allocates, Call::memalign, "-CSA"},
    {"heap_realloc", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_reallocn", Shape::reallocates, Call::realloc, "-BCS"},
    {"heap_realloc_aligned", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_realloc_aligned_at", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_rezalloc", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_rezalloc_aligned", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_rezalloc_aligned_at", Shape::reallocates, Call::realloc, "-BS"},
    {"heap_recalloc", Shape::reallocates, Call::realloc, "-BCS"},
    {"heap_recalloc_aligned", Shape::reallocates, Call::realloc, "-BCS"},
    {"heap_recalloc_aligned_at", Shape::reallocates, Call::realloc, "-BCS"},
    {"heap_reallocf", Shape::reallocates_or_frees, Call::realloc, "-BS"},
    {"heap_alloc_new", Shape::allocates_or_throws, Call::new_object, "-S"},
    {"heap_alloc_new_n", Shape::allocates_or_throws, Call::new_object, "-CS"},
    {"heap_strdup", Shape::copies_text, Call::malloc, ""},
    {"heap_strndup", Shape::copies_text, Call::malloc, ""},
    {"heap_realpath", Shape::copies_text, Call::malloc, "--D"},
    {"heap_destroy", Shape::destroys_heap, Call::free, "B"},

    // Those that version 3 adds.
    {"umalloc", Shape::allocates, Call::malloc, "S"},
    {"umalloc_small", Shape::allocates, Call::malloc, "S"},
    {"theap_malloc", Shape::allocates, Call::malloc, "-S"},
    {"theap_malloc_small", Shape::allocates, Call::malloc, "-S"},
    {"ucalloc", Shape::allocates, Call::calloc, "CS"},
    {"uzalloc_small", Shape::allocates, Call::calloc, "S"},
    {"heap_zalloc_small", Shape::allocates, Call::calloc, "-S"},
    {"theap_zalloc", Shape::allocates, Call::calloc, "-S"},
    {"theap_zalloc_small", Shape::allocates, Call::calloc, "-S"},
    {"theap_calloc", Shape::allocates, Call::calloc, "-CS"},
    {"umalloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"uzalloc_aligned", Shape::allocates, Call::memalign, "SA"},
    {"theap_malloc_aligned", Shape::allocates, Call::memalign, "-SA"},
    {"urealloc", Shape::reallocates, Call::realloc, "BS"},
    {"theap_realloc", Shape::reallocates, Call::realloc, "-BS"},
    {"ufree", Shape::releases, Call::free, "B"},
    {"free_small", Shape::releases, Call::free, "B"},
};

struct Allocator {
  const char* name;    // as a trace records it
  const char* marker;  // a symbol that only this allocator defines
  // The allocator has `functions` under this prefix, and may have the standard and derived functions under it too.
  const char* prefix = "";
  // It can be built with any prefix, which then stands before `marker` too. These are the usual ones.
  std::array<const char*, 2> other_prefixes{};
  std::span<const EntryPoint> functions;
  // Its malloc_usable_size allocates when it is first called.
  bool usable_size_allocates = false;
  // A module's operator new is this allocator's if it is an alias of the first, or the module has one of the second.
  const char* operator_new_alias = nullptr;
  std::array<const char*, 2> operator_new_helpers{};
  // Messages by which the allocator, and its operator new, are known in a file without symbols.
  const char* message = nullptr;
  const char* operator_new_message = nullptr;
};

inline constexpr Allocator kGlibc{.name = "glibc", .marker = "_int_malloc"};
inline constexpr Allocator kUnknownAllocator{.name = "other"};

inline constexpr Allocator kReplacementAllocators[] = {
    {.name = "jemalloc",
     .marker = "mallocx",
     .other_prefixes = {"je_", "_rjem_"},
     .functions = kJemallocFunctions,
     .operator_new_helpers = {"_ZL9handleOOMmb", "_Z13fallback_implILb0EEPvm"},
     .message = "<jemalloc>: Malformed conf string",
     .operator_new_message = "opt.experimental_infallible_new is true. Aborting."},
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
     .operator_new_alias = "mi_new",
     .message = "mimalloc: error: "},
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
