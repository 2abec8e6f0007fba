/* Usage: brief_buffer MIB free|kill|child
 * Holds 20 MiB. Then, between two marks, it asks for a buffer of 1 GiB and writes only its first MIB.
 * "kill" dies with the buffer; "child" does that in a forked child. */
#include <mprofiler.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile kept;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (strcmp(argv[2], "child") == 0 && fork() != 0) return wait(NULL) < 0;
  kept = memset(malloc(20 << 20), 1, 20 << 20);
  mprofiler_mark("before");
  char* buffer = malloc(1UL << 30);
  kept = memset(buffer, 1, 1 + (strtoul(argv[1], NULL, 10) << 20));
  if (strcmp(argv[2], "free") != 0) raise(SIGKILL);
  free(buffer);
  mprofiler_mark("after");
  return 0;
}
