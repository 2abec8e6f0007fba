/* Sessions map shared memory and never unmap it. Culprit: open_session. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "../fragmentation/probe.h"

enum { SESSIONS = 24, SESSION_SIZE = 4 << 20 };

SITE char* open_session(void) {
  const int file = memfd_create("session", 0);
  if (ftruncate(file, SESSION_SIZE) != 0) abort();
  char* memory = mmap(NULL, SESSION_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return memset(memory, 1, SESSION_SIZE);
}

int main(int argc, char** argv) {
  (void)argc;
  for (int i = 0; i < SESSIONS; i++) {
    char* session = open_session();
    if (has_flag(argv, "fixed")) munmap(session, SESSION_SIZE);
  }
  report(argv, 0);
}
