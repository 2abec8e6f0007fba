// The entry points that C, C++ and glibc define, and that other allocators replace under the same names.
#pragma once

#include "logformat/allocators/entry_point.h"

namespace mprofiler::allocators {

// The shim exports a hook for each of these.
inline constexpr EntryPoint kStandardFunctions[] = {
    {"malloc", Shape::allocates, Call::malloc, "S"},
    {"free", Shape::releases, Call::free, "B"},
    {"calloc", Shape::allocates, Call::calloc, "CS"},
    {"realloc", Shape::reallocates, Call::realloc, "BS"},
    {"memalign", Shape::allocates, Call::memalign, "AS"},
    {"aligned_alloc", Shape::allocates, Call::memalign, "AS"},
    {"posix_memalign", Shape::stores_result, Call::memalign, "RAS"},
    {"valloc", Shape::allocates, Call::memalign, "S"},
    {"pvalloc", Shape::allocates, Call::memalign, "S"},
};

// The C library's versions of these call the functions above, but another allocator's may not.
inline constexpr EntryPoint kDerivedFunctions[] = {
    {"reallocarray", Shape::reallocates, Call::realloc, "BCS"},
    {"reallocf", Shape::reallocates_or_frees, Call::realloc, "BS"},
    {"reallocarr", Shape::reallocates_stored, Call::realloc, "RCS"},
    {"strdup", Shape::copies_text, Call::malloc, ""},
    {"strndup", Shape::copies_text, Call::malloc, ""},
    {"cfree", Shape::releases, Call::free, "B"},
    {"vfree", Shape::releases, Call::free, "B"},
    {"free_sized", Shape::releases, Call::free, "B"},
    {"free_aligned_sized", Shape::releases, Call::free, "B"},
};

inline constexpr EntryPoint kTuningFunctions[] = {
    {"malloc_trim", Shape::trims, Call::none, "S"},
    {"mallopt", Shape::sets_option, Call::none, "--"},
};

// The index of each in kOperators.
enum class Operator : uint8_t {
  new_object,
  new_object_nothrow,
  new_object_aligned,
  new_object_aligned_nothrow,
  new_array,
  new_array_nothrow,
  new_array_aligned,
  new_array_aligned_nothrow,
  delete_object,
  delete_object_sized,
  delete_object_nothrow,
  delete_object_aligned,
  delete_object_sized_aligned,
  delete_object_aligned_nothrow,
  delete_array,
  delete_array_sized,
  delete_array_nothrow,
  delete_array_aligned,
  delete_array_sized_aligned,
  delete_array_aligned_nothrow,
};

inline constexpr EntryPoint kOperators[] = {
    {"_Znwm", Shape::allocates_or_throws, Call::new_object, "S"},
    {"_ZnwmRKSt9nothrow_t", Shape::allocates, Call::new_object, "S"},
    {"_ZnwmSt11align_val_t", Shape::allocates_or_throws, Call::new_object, "SA"},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", Shape::allocates, Call::new_object, "SA"},
    {"_Znam", Shape::allocates_or_throws, Call::new_array, "S"},
    {"_ZnamRKSt9nothrow_t", Shape::allocates, Call::new_array, "S"},
    {"_ZnamSt11align_val_t", Shape::allocates_or_throws, Call::new_array, "SA"},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", Shape::allocates, Call::new_array, "SA"},
    {"_ZdlPv", Shape::releases, Call::delete_object, "B"},
    {"_ZdlPvm", Shape::releases, Call::delete_object, "B"},
    {"_ZdlPvRKSt9nothrow_t", Shape::releases, Call::delete_object, "B"},
    {"_ZdlPvSt11align_val_t", Shape::releases, Call::delete_object, "B"},
    {"_ZdlPvmSt11align_val_t", Shape::releases, Call::delete_object, "B"},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", Shape::releases, Call::delete_object, "B"},
    {"_ZdaPv", Shape::releases, Call::delete_array, "B"},
    {"_ZdaPvm", Shape::releases, Call::delete_array, "B"},
    {"_ZdaPvRKSt9nothrow_t", Shape::releases, Call::delete_array, "B"},
    {"_ZdaPvSt11align_val_t", Shape::releases, Call::delete_array, "B"},
    {"_ZdaPvmSt11align_val_t", Shape::releases, Call::delete_array, "B"},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", Shape::releases, Call::delete_array, "B"},
};

}  // namespace mprofiler::allocators
