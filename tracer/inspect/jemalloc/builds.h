// The offsets that depend on the processor, whose mutexes differ in size, and on the size of page that jemalloc was
// built for. That may be larger than the kernel's: Debian builds it for 64 KiB on AArch64.
#pragma once

#include <array>
#include <cstdint>

namespace mprofiler::tracer::jemalloc {

#ifdef __x86_64__
constexpr uint64_t kMutexSize = 112;
#else
constexpr uint64_t kMutexSize = 120;
#endif
constexpr uint64_t kMutexFutex = 64;

constexpr uint64_t kBaseBlocks = kMutexSize + 48;    // in base_t
constexpr uint64_t kExtentMapRoot = 8 + kMutexSize;  // in rtree_t
constexpr uint64_t kBinSize = kMutexSize + 112;      // of bin_t
constexpr uint64_t kBinUsedSlots = kMutexSize + 24;  // always 0 in a build without statistics

struct Build {
  uint64_t page = 0;
  uint64_t slab_shape_size = 0;      // of bin_info_t
  uint64_t base_in_first_block = 0;  // where base_t follows the header of its first block

  // In arena_t.
  uint64_t caches = 0, large_lock = 0, active_pages = 0;
  std::array<uint64_t, 3> free_sets{};  // of dirty, muzzy and retained extents; each starts with its lock
  uint64_t guard_reserve = 0, dirty_decay = 0, muzzy_decay = 0, bins = 0;
  // In such a set.
  uint64_t set_pages = 0, set_guarded_pages = 0;

  uint64_t set_state() const { return set_guarded_pages + 16; }
  uint64_t smallest_large() const { return 4 * page; }
  uint64_t most_slots() const { return page / 8; }
};

// clang-format off
inline constexpr Build kBuilds[] = {
#ifdef __x86_64__
    {.page = 4096, .slab_shape_size = 40, .base_in_first_block = 192, .caches = 10392, .large_lock = 10536,
     .active_pages = 10656, .free_sets = {10728, 30168, 49608}, .guard_reserve = 69304, .dirty_decay = 69440,
     .muzzy_decay = 71224, .bins = 78952, .set_pages = 9752, .set_guarded_pages = 19408},
#else
    {.page = 4096, .slab_shape_size = 40, .base_in_first_block = 192, .caches = 10392, .large_lock = 10544,
     .active_pages = 10672, .free_sets = {10744, 30192, 49640}, .guard_reserve = 69360, .dirty_decay = 69504,
     .muzzy_decay = 71296, .bins = 79048, .set_pages = 9760, .set_guarded_pages = 19416},
    {.page = 16384, .slab_shape_size = 88, .base_in_first_block = 384, .caches = 10008, .large_lock = 10160,
     .active_pages = 10288, .free_sets = {10360, 29024, 47688}, .guard_reserve = 66624, .dirty_decay = 66768,
     .muzzy_decay = 68560, .bins = 76312, .set_pages = 9368, .set_guarded_pages = 18632},
    {.page = 65536, .slab_shape_size = 88, .base_in_first_block = 1152, .caches = 9624, .large_lock = 9776,
     .active_pages = 9904, .free_sets = {9976, 27872, 45768}, .guard_reserve = 63936, .dirty_decay = 64080,
     .muzzy_decay = 65872, .bins = 73624, .set_pages = 8984, .set_guarded_pages = 17864},
#endif
};
// clang-format on

}  // namespace mprofiler::tracer::jemalloc
