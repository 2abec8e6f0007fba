#pragma once

#include <string_view>

#include "logformat/support/file.h"

namespace mprofiler::tracer {

// The uncompressed bytes of a core, in a file that can be read at any offset.
struct CoreBytes {
  Descriptor file;
  uint64_t size = 0;
  bool is_copy = false;  // a temporary file without a name, in which every page of zeros is a hole
  std::string damage;    // why decompression ended early, as a sentence; empty if it did not
};

// Copies a core that is compressed or comes through a pipe. Throws Error unless it starts as an ELF file.
CoreBytes open_core_bytes(const std::string& path);

bool is_all_zero(std::string_view bytes);

}  // namespace mprofiler::tracer
