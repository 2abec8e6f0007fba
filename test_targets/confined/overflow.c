// Overruns a block, and runs to its end all the same.
//
// Usage: overflow cached TEXT   TEXT goes into the header of a neighbour that waits in the thread's cache
//        overflow mapped        writes where the overrun of a block with a mapping of its own can land
#include "probe.h"

MALLOC_PROBE(probe_afterwards)

FRAME void* probe_damaged(void) { return KEEP(malloc(40)); }

static void overrun_into_cached_block(const char* text) {
  char *block = malloc(40), *neighbour = malloc(40);
  const uintptr_t address = (uintptr_t)neighbour;
  CHECK(neighbour == block + 48);
  free(neighbour);
  memcpy((char*)KEEP(block) + 40, text, strlen(text) + 1);
  EXPECT(probe_damaged, 1, 40, 40);
  CHECK((uintptr_t)probe_damaged() == address);
}

// The kernel can put a large block right below any mapping. Only the shim has shared ones here.
static void overrun_into_shared_mappings(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[512];
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, " rw-s ") == NULL) continue;
    memset((void*)strtoul(line, NULL, 16), 'x', 1000);
    fputs("overrun\n", stderr);
  }
  fclose(maps);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  argc > 2 ? overrun_into_cached_block(argv[2]) : overrun_into_shared_mappings();
  EXPECT(probe_afterwards, 10000, 10000 * 1000, 10000 * 1000);
  probe_afterwards(10000, 1000, 10000);
}
