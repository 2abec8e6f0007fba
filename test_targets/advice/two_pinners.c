/* Two sites pin the same pages, so moving either alone saves nothing.
 * Culprits: add_key and add_value.  "fixed": allocate both first. */
#include "../fragmentation/probe.h"

enum { ROUNDS = 16384, SCRATCH_PER_HALF = 3, KEY = 40, VALUE = 120 };

static struct block *keys, *values, *scratch;

SITE void add_key(void) { push_new(&keys, KEY); }
SITE void add_value(void) { push_new(&values, VALUE); }
SITE void add_scratch(void) {
  for (int i = 0; i < SCRATCH_PER_HALF; i++) push_new(&scratch, 600);
}

int main(int argc, char** argv) {
  (void)argc;
  const int fixed = has_flag(argv, "fixed");
  for (int i = 0; fixed && i < ROUNDS; i++) add_key(), add_value();
  for (int i = 0; i < ROUNDS; i++) {
    add_scratch();
    if (!fixed) add_key();
    add_scratch();
    if (!fixed) add_value();
  }
  free_oldest_first(&scratch);
  report(argv, (size_t)ROUNDS * (KEY + VALUE));
}
