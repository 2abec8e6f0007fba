/* Each argument is a phase, MIB:MILLISECONDS, in which the program holds that much from hold_memory. It sets no mark.
 */
#include "../fragmentation/probe.h"

SITE char* hold_memory(size_t size) { return memset(malloc(size), 1, size); }

int main(int argc, char** argv) {
  // glibc maps each such block, and so returns it at once.
  mallopt(M_MMAP_THRESHOLD, (int)MIB);
  for (int i = 1; i < argc; i++) {
    char* rest;
    char* held = hold_memory(strtoul(argv[i], &rest, 10) * MIB);
    usleep(strtoul(rest + 1, NULL, 10) * 1000);
    free(held);
  }
}
