// A core does not say which pages were resident. This finds those that were written, which is the nearest thing to it.
#pragma once

#include "tracer/targets/core/mapped_files.h"

namespace mprofiler::tracer {

struct WrittenPages {
  std::vector<AddressSpan> anonymous;  // ascending
  uint64_t shared_bytes = 0;
  // The file still has the holes that the kernel left for absent pages, so a page of zeros that is stored was present.
  // Otherwise every page of zeros counts as absent.
  bool is_by_holes = false;
};

WrittenPages find_written_pages(const CoreFile& core, const MappedFiles& files, const std::vector<MapsLine>& maps,
                                const MappedModules& modules);

}  // namespace mprofiler::tracer
