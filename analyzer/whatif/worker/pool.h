// The pool that a site would be given: slabs of equal blocks, mapped apart from the heap and unmapped when empty.
// A large block has a mapping of its own. Zeroed memory is an empty pool.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mprofiler::analyzer::whatif {

class Pool {
 public:
  // These return null on failure. Nothing reads the blocks, so an alignment is honoured by rounding the size alone.
  void* allocate(size_t size);
  void* reallocate(void* block, size_t old_size, size_t size);
  void release(void* block, size_t size);

 private:
  struct Slab;
  static constexpr size_t kSlabSize = 256 * 1024;
  static constexpr size_t kLargestInSlab = 32 * 1024;
  static constexpr size_t kStep = 16;

  size_t rounded(size_t size);
  static Slab* map_slab();
  Slab*& slabs_for(size_t size) { return with_room_[rounded(size) / kStep]; }

  Slab* with_room_[kLargestInSlab / kStep + 1];
  uint16_t first_sizes_[kLargestInSlab / kStep + 1];  // by the upper end of a class
};

}  // namespace mprofiler::analyzer::whatif
