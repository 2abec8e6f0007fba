// Allocates 7,000 bytes in `add_row`, which is inlined into `fill_table`. The call is unlikely, so the compiler moves
// it away from the rest of `add_row`, whose addresses then need a list of ranges.
#include <stdlib.h>

extern void* volatile kept;

static inline __attribute__((always_inline)) void add_row(int row) {
  kept = NULL;
  if (__builtin_expect(row == 2, 0)) kept = malloc(7000);
}

void fill_table(int rows) {
  for (volatile int row = 0; row < rows; ++row) {
    add_row(row);  // calls add_row
  }
}
