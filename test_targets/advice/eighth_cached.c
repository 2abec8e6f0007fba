/* The block on top of the heap is the eighth freed one of its size. It stays cached where a bin holds 16.
 * Culprit: add_note, with glibc.malloc.tcache_count=16.  "fixed": allocate the note first. */
#include "../fragmentation/probe.h"

enum { ITEMS = 32768, ITEM = 2040, EARLY = 7, NOTE = 500 };

static struct block *items, *early, *note;

SITE void add_early(void) { push_new(&early, NOTE); }
SITE void add_item(void) { push_new(&items, ITEM); }
SITE void add_note(void) { push_new(&note, NOTE); }

int main(int argc, char** argv) {
  (void)argc;
  const int fixed = has_flag(argv, "fixed");
  free(malloc(1)); /* The thread's cache lies below the rest. */
  if (fixed) add_note();
  for (int i = 0; i < EARLY; i++) add_early();
  for (int i = 0; i < ITEMS; i++) add_item();
  if (!fixed) add_note();
  free_all(&early);
  free_all(&note);
  free_oldest_first(&items);
  report(argv, 0);
}
