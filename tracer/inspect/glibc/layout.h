// What differs between the releases of glibc's malloc, on a 64-bit machine.
#pragma once

#include <cstdint>
#include <optional>

namespace mprofiler::tracer::glibc {

struct Layout {
  int first_minor = 0, last_minor = 0;  // of the releases 2.x
  // Whether the links of thread caches and fast bins are mangled. That came with 2.32, but Red Hat's 2.28 has it too,
  // so it is empty for the older releases, where the lists themselves tell.
  std::optional<bool> has_mangled_links;
  uint64_t heap_header = 0;  // sizeof (heap_info)
  // Offsets in malloc_par. The last is 0 where there is no such field.
  uint64_t mapped_count_at = 0, mapped_bytes_at = 0, huge_page_size_at = 0;
  bool has_fast_bins = true;
  // The bytes at the end of a mapped block's mapping that its header does not count.
  uint64_t mapping_tail = 0;
  // The count of mapped bytes grows by that tail at each mremap, and so is only an upper bound.
  bool overcounts_mapped_bytes = false;
};

inline constexpr Layout kLayouts[] = {
    {.first_minor = 28, .last_minor = 34, .heap_header = 32, .mapped_count_at = 40, .mapped_bytes_at = 56},
    {.first_minor = 35,
     .last_minor = 42,
     .has_mangled_links = true,
     .heap_header = 48,
     .mapped_count_at = 60,
     .mapped_bytes_at = 80,
     .huge_page_size_at = 48},
    {.first_minor = 43,
     .last_minor = 43,
     .has_mangled_links = true,
     .heap_header = 48,
     .mapped_count_at = 68,
     .mapped_bytes_at = 88,
     .huge_page_size_at = 56,
     .has_fast_bins = false,
     .mapping_tail = 16,
     .overcounts_mapped_bytes = true},
};

// A thread's cache is a count for each bin, and then the head of each bin's list. Distributions have carried its
// changes back to older releases, so the size of its chunk says which shape it has, and not the release.
struct CacheShape {
  static constexpr uint64_t kSmallBins = 64;  // each holds one size; those after them hold a range

  uint64_t bins = 0, count_bytes = 0;
  bool counts_free_slots = false;

  constexpr uint64_t bytes() const { return bins * (count_bytes + 8); }
};

inline constexpr CacheShape kCacheShapes[] = {
    {.bins = 64, .count_bytes = 1},                             // up to 2.29
    {.bins = 64, .count_bytes = 2},                             // up to 2.41
    {.bins = 76, .count_bytes = 2, .counts_free_slots = true},  // from 2.42 on
};

}  // namespace mprofiler::tracer::glibc
