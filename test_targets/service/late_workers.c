/* A large child comes and goes. Only then do smaller workers fill shared memory, which makes the service largest. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "../fragmentation/probe.h"

enum { WORKERS = 3, PART_SIZE = 32 << 20 };

SITE char* map_table(void) {
  return mmap(NULL, (size_t)WORKERS * PART_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char** argv) {
  (void)argc;
  char* table = map_table();
  struct block* blocks = NULL;
  if (fork() == 0) {
    push_new(&blocks, 24 * MIB);
    _exit(0);
  }
  wait(NULL);
  for (int worker = 0; worker < WORKERS; worker++) {
    memset(table + (size_t)worker * PART_SIZE, 1, PART_SIZE);
    if (fork() != 0) return wait(NULL) < 0;
  }
  report(argv, 0);
}
