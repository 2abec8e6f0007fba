#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

// The C library's comes first.
const std::vector<const Allocator*>& known_allocators();

// For any other name, one that is not is_known().
const Allocator& allocator_named(const std::string& name);

// It serves Python's small objects beside any of those, and cannot take the place of one.
const Allocator& pymalloc_allocator();

}  // namespace mprofiler::analyzer
