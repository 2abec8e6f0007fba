#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

const Allocator& tcmalloc_allocator();

}  // namespace mprofiler::analyzer
