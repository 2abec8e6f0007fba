#pragma once

#include "analyzer/allocators/interface/allocator.h"

namespace mprofiler::analyzer {

const Allocator& glibc_allocator();

}  // namespace mprofiler::analyzer
