// Loads a library and calls its main.
#include <dlfcn.h>

#include "test_targets/known_answers/probe.h"

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW);
  CHECK(library != NULL);
  return ((int (*)(int, char**))dlsym(library, "main"))(argc - 1, argv + 1);
}
