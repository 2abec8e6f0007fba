// Each function whose name starts with by_ allocates through wrappers, and is the site. So is each that starts with
// own_, although it has several callers. No wrapper has a telling name.
#include <memory_resource>
#include <vector>

#include "../fragmentation/probe.h"

#define OUT_OF_LINE __attribute__((noinline))

namespace {

void* volatile sink;

OUT_OF_LINE void* innermost(size_t size) { return sink = malloc(size); }
OUT_OF_LINE void* checked(size_t size) {
  void* block = innermost(size);
  if (block == nullptr) abort();
  return block;
}
OUT_OF_LINE void* copy(const char* text) { return sink = strdup(text); }

template <class Item>
struct Counting {
  using value_type = Item;
  Item* allocate(size_t count) { return static_cast<Item*>(malloc(count * sizeof(Item))); }
  void deallocate(Item* items, size_t /*count*/) { free(items); }
};

class Resource : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override { return malloc(size); }
  void do_deallocate(void* block, size_t /*size*/, size_t /*alignment*/) override { free(block); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

OUT_OF_LINE void by_two_layers() { sink = checked(100); }
OUT_OF_LINE void by_two_layers_again() { sink = checked(3000); }
OUT_OF_LINE void by_copy() { sink = copy("short"); }
OUT_OF_LINE void by_copy_again() { sink = copy("somewhat longer"); }
OUT_OF_LINE void by_allocator() { sink = std::vector<int, Counting<int>>(50).data(); }
OUT_OF_LINE void by_resource() {
  Resource resource;
  sink = std::pmr::vector<int>(70, &resource).data();
}

OUT_OF_LINE void own_size() { sink = checked(56); }
OUT_OF_LINE void own_varied_size(int round) { sink = malloc(200 + round % 7); }
OUT_OF_LINE void own_container(size_t count) { sink = std::vector<char>(count).data(); }

}  // namespace

int main() {
  for (int round = 0; round < 100; round++) {
    by_two_layers();
    by_two_layers_again();
    by_copy();
    by_copy_again();
    by_allocator();
    by_resource();
    own_size();
    own_size();
    own_varied_size(round);
    own_varied_size(round + 3);
    own_container(10);
    own_container(5000);
  }
}
