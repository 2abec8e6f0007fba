#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

const Allocator& mimalloc_allocator();

}  // namespace mprofiler::analyzer
