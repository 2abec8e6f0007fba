/* Anonymous memory lies directly behind a private mapping of a file, as it often does behind a library's variables. */
#include <sys/mman.h>

#include "../fragmentation/probe.h"

enum { PAGE = 4096, TABLE_SIZE = 32 << 20 };

static char variables[8 << 20];

int main(int argc, char** argv) {
  (void)argc;
  const int access = PROT_READ | PROT_WRITE;
  char* room = mmap(NULL, PAGE + TABLE_SIZE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mmap(room, PAGE, access, MAP_PRIVATE | MAP_FIXED, open("/etc/passwd", O_RDONLY), 0) != room) abort();
  memset(room, 1, PAGE + TABLE_SIZE);
  memset(variables, 1, sizeof variables);
  report(argv, (size_t)variables[0]);
}
