// Small objects are aligned to a page each. Culprit: new_slot.
#include <new>
#include <vector>

#include "../fragmentation/probe.h"

constexpr size_t kSlotSize = 256;

SITE void* new_slot(size_t alignment) {
  return memset(::operator new (kSlotSize, std::align_val_t{alignment}), 1, kSlotSize);
}

int main(int /*argc*/, char** argv) {
  std::vector<void*> slots(12'000);
  for (void*& slot : slots) slot = new_slot(has_flag(argv, "fixed") != 0 ? 16 : 4096);
  report(argv, 0);
}
