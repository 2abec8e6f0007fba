// Only a library that is loaded late starts threads. Before glibc 2.34, libpthread arrives with it.
// library: liblate_threads.so
// stack: probe_in_thread run_thread
#include "probe.h"
#include <dlfcn.h>

#ifdef LIBRARY
MALLOC_PROBE(probe_in_thread)

FRAME void* run_thread(void* unused) {
  probe_in_thread(1000, 48, 1);
  NO_TAIL_CALL();
  return unused;
}

FRAME void run_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) threads[i] = start_thread(run_thread, NULL);
  for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}
#else
MALLOC_PROBE(probe_in_main)

int main(void) {
  EXPECT(probe_in_thread, 4 * 1000, 4 * 1000 * 48, 4 * 48);
  EXPECT(probe_in_main, 2 * 10, 2 * 10 * 72, 2 * 72);
  probe_in_main(10, 72, 1);
  void* library = dlopen(path_beside_self("liblate_threads.so"), RTLD_NOW);
  CHECK(library != NULL);
  ((void (*)(void))dlsym(library, "run_threads"))();
  probe_in_main(10, 72, 1);
}
#endif
