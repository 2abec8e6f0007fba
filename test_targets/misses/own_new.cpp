// An operator new of the program's own. Small blocks come from a static array and then from mappings, and have a free
// list. Large blocks come from malloc, behind a header. With OVER_MALLOC, the pool's memory is malloc's too.
#include <sys/mman.h>

#include <new>

#include "test_targets/known_answers/probe.h"

// Not FRAME, which would keep the compiler from relying on the registers that these functions leave alone.
#ifdef INLINED
#define OPERATOR __attribute__((always_inline, used))
#else
#define OPERATOR __attribute__((noinline))
#endif

namespace {

constexpr size_t kSlot = 64, kHeader = 16, kChunk = 64 << 10, kLarge = 1 << 20;
constexpr long kBlocks = 20000;

void* free_list;
long news, deletes;

#ifdef OVER_MALLOC
char *next_slot, *chunk_end;
#else
alignas(kHeader) char first_chunk[kChunk];
char *next_slot = first_chunk, *chunk_end = first_chunk + kChunk;
#endif

}  // namespace

static char* map(size_t bytes) {
  return static_cast<char*>(KEEP(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}

FRAME char* probe_chunk() {
#ifdef OVER_MALLOC
  return static_cast<char*>(KEEP(malloc(kChunk)));
#else
  // A hole splits the mapping, and the chunks lie below and above it by turns.
  static size_t chunks;
  char* start = map(3 * kChunk);
  munmap(start + kChunk, kChunk);
  return start + chunks++ % 2 * 2 * kChunk;
#endif
}

FRAME char* probe_large(size_t size) { return static_cast<char*>(KEEP(malloc(kHeader + size))); }

OPERATOR void* operator new(size_t size) {
  ++news;
  char* start = nullptr;
  if (size > kSlot - kHeader) {
    start = probe_large(size);
    if (start == nullptr) throw std::bad_alloc();
  } else if (free_list != nullptr) {
    start = static_cast<char*>(free_list);
    memcpy(static_cast<void*>(&free_list), start, sizeof free_list);
  } else {
    if (next_slot == chunk_end) chunk_end = (next_slot = probe_chunk()) + kChunk;
    start = next_slot;
    next_slot += kSlot;
  }
  memcpy(start, &size, sizeof size);
  return start + kHeader;
}

// It calls nothing, so it never gives large blocks back.
OPERATOR void operator delete(void* block) noexcept {
  ++deletes;
  char* start = reinterpret_cast<char*>(HIDE(reinterpret_cast<size_t>(block)) - kHeader);
  size_t size = 0;
  memcpy(&size, start, sizeof size);
  if (size > kSlot - kHeader) return;
  memcpy(start, static_cast<void*>(&free_list), sizeof free_list);
  free_list = start;
}

OPERATOR void operator delete(void* block, size_t) noexcept { operator delete(block); }

// The sums stay in registers across the calls of delete.
FRAME void probe_small() {
  static void* blocks[kBlocks];
  for (void*& block : blocks) block = operator new(40);
  double halves = 0;
  long sum = 0, squares = 0;
  for (long index = 0; index < kBlocks; index += 2) {
    operator delete(blocks[index], 40);
    halves += static_cast<double>(HIDE(index)) / 2;
    sum += HIDE(index);
    squares += HIDE(index) * index;
  }
  constexpr long kLast = kBlocks / 2 - 1;
  CHECK(sum == kLast * (kLast + 1) && halves * 2 == sum && squares == 4 * kLast * (kLast + 1) * (2 * kLast + 1) / 6);
}

FRAME void probe_other_forms() {
  operator delete[](KEEP(operator new[](10)));
  KEEP(operator new(20, std::nothrow));
}

int main() {
#ifdef OVER_MALLOC
  constexpr long kChunks = (kBlocks * kSlot + kChunk - 1) / kChunk;
  EXPECT(probe_chunk, kChunks, kChunks * kChunk, kChunks * kChunk);
  EXPECT(probe_small, 0, 0, 0);
#else
  EXPECT(probe_small, kBlocks, kBlocks * 40, kBlocks / 2 * 40);
  EXPECT(probe_other_forms, 2, 30, 20);
#endif
  EXPECT(main, 0, 0, 0);
  EXPECT(probe_large, 1, kHeader + kLarge, kHeader + kLarge);
  probe_small();
  probe_other_forms();
  // malloc maps the large block where the program's own mapping has just been.
  munmap(map(2 * kLarge), 2 * kLarge);
  KEEP(operator new(kLarge));
  CHECK(news == kBlocks + 3 && deletes == kBlocks / 2 + 1);
  try {
    KEEP(operator new(TOO_BIG));
  } catch (const std::bad_alloc&) {
    return 0;
  }
  CHECK(!"operator new throws");
}
