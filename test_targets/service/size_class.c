/* Under jemalloc, blocks of 4,100 bytes take 5,120. Culprit: cache_block. */
#include "../fragmentation/probe.h"

enum { BLOCKS = 32768 };

static struct block* cache;

SITE void cache_block(size_t size) { push_new(&cache, size); }

int main(int argc, char** argv) {
  (void)argc;
  const size_t size = has_flag(argv, "fixed") ? 4096 : 4100;
  for (int i = 0; i < BLOCKS; i++) cache_block(size);
  report(argv, BLOCKS * size);
}
