// The library of reexec.c.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Fails with status 97 if it is called a second time.
void exec_again(char** arguments) {
  if (getenv("ROUND") == NULL && setenv("ROUND", "2", 1) == 0) execv("/proc/self/exe", arguments);
  _exit(97);
}

__attribute__((constructor)) static void exec_before_main(int count, char** arguments) {
  if (count != 2 || strcmp(arguments[1], "early") != 0 || getenv("LD_PRELOAD") == NULL) return;
  unsetenv("LD_PRELOAD");
  exec_again(arguments);
}
