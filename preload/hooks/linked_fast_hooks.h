// The fast entries of logformat/ring/linked_function.h, for the calls that a known allocator gets most often. They do
// what make_recorded does, without reading the description of the function.
#pragma once

#include "preload/hooks/allocator_call.h"

namespace mprofiler::preload {

// The arguments without a name are only passed on.
Word hook_linked_allocation(Word size, Word, Word, Word, const ring::LinkedFunction& function);
Word hook_linked_array_allocation(Word count, Word size, Word, Word, const ring::LinkedFunction& function);
Word hook_linked_throwing_allocation(Word size, Word, Word, Word, const ring::LinkedFunction& function);
Word hook_linked_reallocation(Word block, Word size, Word, Word, const ring::LinkedFunction& function);
void hook_linked_release(Word block, Word, Word, Word, const ring::LinkedFunction& function);

}  // namespace mprofiler::preload
