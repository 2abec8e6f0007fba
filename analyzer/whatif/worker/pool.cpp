#include "analyzer/whatif/worker/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace mprofiler::analyzer::whatif {
namespace {

char* map_counted(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<char*>(memory);
}

}  // namespace

// At the start of its memory, which is aligned to its size.
struct Pool::Slab {
  Slab *previous, *next;
  void* freed;  // a list through the blocks' first words
  uint32_t carved, live;

  bool is_full(size_t size) const { return freed == nullptr && sizeof(Slab) + carved + size > kSlabSize; }
  void link(Slab*& head) {
    previous = nullptr;
    next = head;
    if (head != nullptr) head->previous = this;
    head = this;
  }
  void unlink(Slab*& head) const {
    (previous == nullptr ? head : previous->next) = next;
    if (next != nullptr) next->previous = previous;
  }
};

// Sixteen classes for each doubling. A pool is made for its blocks, so the first size in each class fits exactly.
size_t Pool::rounded(size_t size) {
  const auto round_up = [&](size_t step) { return std::max(kStep, (size + step - 1) / step * step); };
  const size_t upper = round_up(std::max(kStep, std::bit_floor(size) / 16));
  uint16_t& first = first_sizes_[upper / kStep];
  if (first == 0) first = round_up(kStep);
  return size <= first ? first : upper;
}

Pool::Slab* Pool::map_slab() {
  char* memory = map_counted(2 * kSlabSize);
  if (memory == nullptr) return nullptr;
  // The upper of two aligned places touches the slab before, so that the kernel keeps one mapping for both.
  const size_t below = kSlabSize - reinterpret_cast<uintptr_t>(memory) % kSlabSize;
  munmap(memory, below);
  if (below != kSlabSize) munmap(memory + below + kSlabSize, kSlabSize - below);
  return reinterpret_cast<Slab*>(memory + below);
}

void* Pool::allocate(size_t size) {
  if (size > kLargestInSlab) return map_counted(size);
  Slab*& head = slabs_for(size);
  if (head == nullptr) {
    Slab* fresh = map_slab();
    if (fresh == nullptr) return nullptr;
    fresh->link(head);
  }
  Slab& slab = *head;
  void* block = slab.freed;
  if (block != nullptr) {
    slab.freed = *static_cast<void**>(block);
  } else {
    block = reinterpret_cast<char*>(&slab + 1) + slab.carved;
    slab.carved += rounded(size);
  }
  ++slab.live;
  if (slab.is_full(rounded(size))) slab.unlink(head);
  return block;
}

void* Pool::reallocate(void* block, size_t old_size, size_t size) {
  if (std::min(old_size, size) > kLargestInSlab) {
    void* moved = mremap(block, old_size, size, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? nullptr : moved;
  }
  if (std::max(old_size, size) <= kLargestInSlab && rounded(old_size) == rounded(size)) return block;
  void* moved = allocate(size);
  if (moved == nullptr) return nullptr;
  memcpy(moved, block, std::min(old_size, size));
  release(block, old_size);
  return moved;
}

void Pool::release(void* block, size_t size) {
  if (size > kLargestInSlab) {
    munmap(block, size);
    return;
  }
  Slab*& head = slabs_for(size);
  Slab& slab = *reinterpret_cast<Slab*>(reinterpret_cast<uintptr_t>(block) & ~(kSlabSize - 1));
  if (slab.is_full(rounded(size))) slab.link(head);
  *static_cast<void**>(block) = slab.freed;
  slab.freed = block;
  // The last slab stays, or one block that comes and goes would map and unmap it each time.
  if (--slab.live != 0 || (head == &slab && slab.next == nullptr)) return;
  slab.unlink(head);
  munmap(&slab, kSlabSize);
}

}  // namespace mprofiler::analyzer::whatif
