/* One block in sixteen of one site survives, so neither a pool nor another allocator helps. It sets no mark.
 * "idle": it frees the others at once, and then waits.  "drain": it frees them slowly, while it goes on allocating. */
#include "../fragmentation/probe.h"

enum { ROWS = 160000, ROW = 200, STEPS = 100 };

static struct block* rows[ROWS];

SITE void add_row(int index) { push_new(&rows[index], ROW); }

int main(int argc, char** argv) {
  (void)argc;
  const int drains = has_flag(argv, "drain");
  for (int i = 0; i < ROWS; i++) add_row(i);
  for (int i = 0; i < ROWS; i++) {
    if (i % 16 != 0) free_all(&rows[i]);
    if (!drains || i % (ROWS / STEPS) != 0) continue;
    free(memset(malloc(MIB), 1, MIB));
    usleep(10000);
  }
  if (!drains) usleep(700000);
}
