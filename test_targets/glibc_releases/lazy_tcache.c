/* From 2.43 on, glibc allocates a thread's cache at its first small free, so here the cache lands on top of the heap.
 * Culprit: add_small.  "fixed": free a small block first. */
#include "../fragmentation/probe.h"

enum { ITEMS = 32768, ITEM = 2040, SMALL = 100 };

static struct block *items, *small;

SITE void add_small(void) { push_new(&small, SMALL); }
SITE void add_item(void) { push_new(&items, ITEM); }

int main(int argc, char** argv) {
  (void)argc;
  if (has_flag(argv, "fixed")) free(malloc(1));
  add_small();
  for (int i = 0; i < ITEMS; i++) add_item();
  free_all(&small);
  free_oldest_first(&items);
  report(argv, 0);
}
