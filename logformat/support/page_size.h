// The size of a memory page. The shim includes this file, so it uses nothing that needs a library.
#pragma once

#include <cstdint>

namespace mprofiler {

constexpr uint64_t kPageSize = 4096;

}  // namespace mprofiler
