// Nothing of the profiler shows: no thread, no descriptor, no child, no blocked signal, and no symbol that makes the
// program believe in an allocator that it does not have.
#include "probe.h"
#include <dirent.h>
#include <dlfcn.h>

MALLOC_PROBE(probe_busy)

static int count_entries(const char* path) {
  DIR* folder = opendir(path);
  int count = -2;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

int main(void) {
  EXPECT(probe_busy, 300000, 300000 * 40, 40);
  probe_busy(300000, 40, 1);
  CHECK(count_entries("/proc/self/task") == 1);
  CHECK(count_entries("/proc/self/fd") == 4);  // the standard streams, and the folder
  CHECK(wait(NULL) == -1 && errno == ECHILD);
  CHECK(dlsym(RTLD_DEFAULT, "mallocx") == NULL && dlsym(RTLD_DEFAULT, "tc_malloc") == NULL);
  sigset_t blocked;
  sigemptyset(&blocked);  // the kernel fills in only the first word
  CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigisemptyset(&blocked));
}
