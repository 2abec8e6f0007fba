/* Three workers share memory in a way that their parent has no part in. The argument chooses:
 * "released":  the parent frees its table after the forks, so only the workers still share it.
 * "variables": each worker rewrites a large global array. */
#include <sys/wait.h>

#include "../fragmentation/probe.h"

enum { WORKERS = 3, SIZE = 16 << 20 };

static char variables[SIZE];

SITE char* load_table(void) { return memset(malloc(SIZE), 1, SIZE); }

int main(int argc, char** argv) {
  (void)argc;
  char* table = has_flag(argv, "released") ? load_table() : NULL;
  if (!table) memset(variables, 1, SIZE);
  int done[2], quit[2];
  char byte = 0;
  if (pipe(done) != 0 || pipe(quit) != 0) abort();
  for (int i = 0; i < WORKERS; i++) {
    if (fork() == 0) {
      close(quit[1]);
      if (!table) memset(variables, 2, SIZE);
      _exit(write(done[1], variables, 1) != 1 || read(quit[0], &byte, 1) != 0);
    }
    if (read(done[0], &byte, 1) != 1) abort();
  }
  free(table);
  report(argv, 0);
  close(quit[1]);
  while (wait(NULL) > 0) continue;
}
