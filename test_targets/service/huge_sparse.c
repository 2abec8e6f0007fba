/* A table with huge pages is written once in each MiB. Culprit: new_table.
 * "plain": do not ask for huge pages, but do not refuse them either. */
#include <stdint.h>
#include <sys/mman.h>

#include "../fragmentation/probe.h"

enum { TABLE_SIZE = 128 << 20 };

static volatile char* table;

SITE void new_table(int advice) {
  char* block = calloc(TABLE_SIZE, 1);
  madvise(block - (uintptr_t)block % 4096, TABLE_SIZE, advice);
  table = block;
}

int main(int argc, char** argv) {
  (void)argc;
  new_table(has_flag(argv, "fixed") ? MADV_NOHUGEPAGE : has_flag(argv, "plain") ? MADV_NORMAL : MADV_HUGEPAGE);
  for (size_t at = 0; at < TABLE_SIZE; at += MIB) table[at] = 1;
  report(argv, TABLE_SIZE);
}
