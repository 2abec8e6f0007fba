/* A scan of a mapped file, which is no leak. Culprit: open_table.
 * It makes and unlinks a sparse file in the current folder. */
#include <sys/mman.h>

#include "../fragmentation/probe.h"

enum { TABLE_SIZE = 96 << 20 };

SITE char* open_table(int file) {
  char* table = mmap(NULL, TABLE_SIZE, PROT_READ, MAP_SHARED, file, 0);
  if (table == MAP_FAILED) abort();
  return table;
}

int main(int argc, char** argv) {
  (void)argc;
  const int file = open("table.db", O_RDWR | O_CREAT, 0600);
  if (unlink("table.db") != 0 || ftruncate(file, TABLE_SIZE) != 0) abort();
  char* table = open_table(file);
  for (size_t at = 0; at < TABLE_SIZE; at += 4096) (void)((volatile char*)table)[at];
  if (has_flag(argv, "fixed")) madvise(table, TABLE_SIZE, MADV_DONTNEED);
  report(argv, 0);
}
