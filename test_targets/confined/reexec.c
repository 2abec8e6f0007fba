// Execs itself until its environment is as it wants it, which takes at most one exec.
//
// Usage: reexec WISH
//   blank, unset  an empty LD_PRELOAD, or none
//   own           exactly its own library in LD_PRELOAD
//   only          no variable but LD_PRELOAD, which may be anything, and ROUND
//   early         no LD_PRELOAD, which a library's constructor sees to
#include "probe.h"

MALLOC_PROBE(probe_query)

void exec_again(char** arguments);

static int has_other_variables(void) {
  for (char** entry = environ; *entry != NULL; entry++) {
    if (strncmp(*entry, "LD_PRELOAD=", 11) != 0 && strncmp(*entry, "ROUND=", 6) != 0) return 1;
  }
  return 0;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const char *wish = argv[1], *preload = getenv("LD_PRELOAD");
  const char* wanted = strcmp(wish, "blank") == 0 ? "" : strcmp(wish, "own") == 0 ? "libm.so.6" : NULL;
  if (wanted != NULL && (preload == NULL || strcmp(preload, wanted) != 0)) {
    setenv("LD_PRELOAD", wanted, 1);
    exec_again(argv);
  } else if (strcmp(wish, "unset") == 0 && preload != NULL) {
    unsetenv("LD_PRELOAD");
    exec_again(argv);
  } else if (strcmp(wish, "only") == 0 && has_other_variables()) {
    const char* round = getenv("ROUND");
    clearenv();
    if (preload != NULL) setenv("LD_PRELOAD", preload, 1);
    if (round != NULL) setenv("ROUND", round, 1);
    exec_again(argv);
  }
  EXPECT(probe_query, 1000, 1000 * 500, 0);
  probe_query(1000, 500, 0);
}
