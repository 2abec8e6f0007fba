// For arrays with an entry for each block or reference. Following pointers reads them in no order, and on ordinary
// pages nearly each read would then miss the TLB as well as the cache.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <vector>

#include "analyzer/trace/basics.h"

namespace mprofiler::analyzer {

template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    constexpr size_t kLeastBytes = 4 * kMiB;
    T* items = std::allocator<T>().allocate(count);
    const size_t bytes = count * sizeof(T), into_page = reinterpret_cast<uintptr_t>(items) % kSmallestPage;
    if (bytes >= kLeastBytes) madvise(reinterpret_cast<char*>(items) - into_page, bytes, MADV_HUGEPAGE);
    return items;
  }
  void deallocate(T* items, size_t count) { std::allocator<T>().deallocate(items, count); }
  bool operator==(const HugePageAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, HugePageAllocator<T>>;

}  // namespace mprofiler::analyzer
