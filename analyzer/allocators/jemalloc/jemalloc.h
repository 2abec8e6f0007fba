#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

const Allocator& jemalloc_allocator();

}  // namespace mprofiler::analyzer
