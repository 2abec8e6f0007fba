// bin/NAME of the tarball. It has the bundled loader start the real program, so that this needs no library of the
// host's. The loader is libexec/NAME: ps then shows NAME, and the program finds its files as an installed one does.
#define _GNU_SOURCE
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hidden.h"

// What mprofiler ends with when it cannot start.
enum { CANNOT_START = 125 };

static char* joined(const char* first, const char* second) {
  char* text = NULL;
  if (asprintf(&text, "%s%s", first, second) < 0) err(CANNOT_START, "no memory");
  return text;
}

int main(int count, char** given) {
  char prefix[PATH_MAX];
  if (realpath("/proc/self/exe", prefix) == NULL) err(CANNOT_START, "cannot find its files, since it needs /proc");
  *strrchr(prefix, '/') = 0;
  char* bin = strrchr(prefix, '/');
  if (bin != NULL) *bin = 0;

  // A library that the user preloads was built for the host's glibc, and may not load into ours.
  for (char** variable = environ; *variable != NULL; variable++) {
    if (strncmp(*variable, "LD_", 3) == 0) *variable = joined(HIDING_PREFIX, *variable);
  }
  char* loader = joined(prefix, "/libexec/" NAME);
  char* start[] = {loader,
                   "--library-path",
                   "$ORIGIN",
                   "--preload",
                   "libmprofiler_settle.so",
                   "--argv0",
                   given[0],
                   joined(prefix, "/lib/mprofiler/bundled/" NAME)};
  char** words = calloc(1, sizeof start + count * sizeof *words);
  if (words == NULL) err(CANNOT_START, "no memory");
  memcpy(mempcpy(words, start, sizeof start), given + 1, count * sizeof *words);
  execv(loader, words);
  err(CANNOT_START, "cannot run %s; bin/, lib/ and libexec/ must stay together", loader);
}
