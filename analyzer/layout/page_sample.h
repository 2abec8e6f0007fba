// What the kernel said of a process's pages, checked: mappings are ascending, aligned and apart.
#pragma once

#include "analyzer/layout/range_set.h"
#include "logformat/log/records.h"

namespace mprofiler::analyzer {

struct PageSample {
  struct Mapping {
    Range range;
    logformat::Mapping::Type type{};
  };

  uint64_t time = 0;
  uint64_t rss_anon = 0, swapped = 0, huge = 0, lazily_freed = 0;
  uint64_t peak_rss = 0;      // the kernel's high-water mark; 0 if unknown
  uint64_t rss_not_anon = 0;  // file and shared pages, which that counts too
  std::vector<Mapping> mappings;
  RangeSet resident;

  const Mapping* mapping_at(uint64_t address) const {
    const auto found = std::partition_point(mappings.begin(), mappings.end(),
                                            [&](const Mapping& mapping) { return mapping.range.end <= address; });
    return found != mappings.end() && found->range.contains(address) ? &*found : nullptr;
  }
};

}  // namespace mprofiler::analyzer
