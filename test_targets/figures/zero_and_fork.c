/* Usage: zero_and_fork MIB
 * Reads 64 MiB, which therefore are not in RssAnon, and writes MIB, which it then shares with a child. The two lie in
 * one mapping. Prints its RssAnon in KiB. */
#include <mprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile kept;

static void print_rss_anon(void) {
  char line[256];
  FILE* rollup = fopen("/proc/self/smaps_rollup", "r");
  while (fgets(line, sizeof line, rollup) != NULL) {
    if (strncmp(line, "Anonymous:", 10) == 0) printf("%ld\n", strtol(line + 10, NULL, 10));
  }
  fclose(rollup);
}

int main(int argc, char** argv) {
  int ends[2];
  if (argc != 2 || pipe(ends) != 0) return 2;
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  const size_t written = strtoul(argv[1], NULL, 10) << 20;
  volatile char* table = kept = calloc(64, 1 << 20);
  for (size_t at = 0; at < 64 << 20; at += 4096) (void)table[at];
  kept = memset(malloc(written), 1, written);
  if (fork() == 0) {
    char nothing = 0;
    close(ends[1]);
    _exit(read(ends[0], &nothing, 1) != 0);
  }
  print_rss_anon();
  mprofiler_mark("steady");
  close(ends[1]);
  return wait(NULL) < 0;
}
