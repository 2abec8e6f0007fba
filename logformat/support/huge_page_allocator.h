#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <new>

namespace mprofiler {

// For a large table that is read at random, where translating addresses takes as long as fetching the data.
template <class T>
struct HugePageAllocator {
  using value_type = T;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}
  bool operator==(const HugePageAllocator&) const = default;

  T* allocate(size_t count) {
    constexpr size_t kHugePage = 2 << 20;
    const size_t bytes = count * sizeof(T);
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : alignof(std::max_align_t), bytes) != 0) {
      throw std::bad_alloc();
    }
    if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t /*count*/) { std::free(memory); }
};

}  // namespace mprofiler
