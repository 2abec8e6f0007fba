// syscall() with all six arguments, as tcmalloc uses it for mmap. The last is the offset in the file.
#include "probe.h"
#include <sys/mman.h>
#include <sys/syscall.h>

enum { UNIT = 64 << 10 };

MALLOC_PROBE(probe_beside)

int main(void) {
  EXPECT(probe_beside, 2, 2 * 48, 48);
  probe_beside(2, 48, 1);
  const long file = memfd_create("units", 0);
  CHECK(pwrite(file, "x", 1, 3 * UNIT) == 1);
  const char* unit = (char*)syscall(SYS_mmap, NULL, (long)UNIT, (long)PROT_READ, (long)MAP_PRIVATE, file, 3L * UNIT);
  CHECK(unit != MAP_FAILED && *unit == 'x');
}
