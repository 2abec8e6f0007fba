// Allocates 100,000 bytes in `inner`, which is inlined into the static function `hidden_site`. It is linked with
// second_unit.c, and built in each way of shipping debug information.
#include <stdlib.h>

void* volatile kept;
void fill_table(int rows);

static inline __attribute__((always_inline)) void inner(void) { kept = malloc(100000); }

static __attribute__((noinline)) void hidden_site(void) {
  inner();  // calls inner
}

int main(int argc, char** argv) {
  hidden_site();
  fill_table(argv[0] == NULL ? 0 : argc + 2);
  return 0;
}
