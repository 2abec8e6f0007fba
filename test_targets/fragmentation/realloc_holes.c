/* Every connection's buffer grows a little, so realloc moves it. The hole left
 * behind is too small for any grown buffer, and the connection records between
 * the holes stop them from merging.
 * Culprit: grow_buffer.  "fixed": reserve the final size at once.
 * "records_first": allocate the records before the buffers. */
#include "probe.h"

enum { CONNECTIONS = 512, RECORD = 200, INITIAL = 56 * KIB, GROWN = 64 * KIB };

static char* buffers[CONNECTIONS];
static struct block* records;

SITE void open_connection(int i, size_t capacity) {
  buffers[i] = malloc(capacity);
  if (!buffers[i]) abort();
  memset(buffers[i], 0x5a, capacity);
}

SITE void add_record(void) { push_new(&records, RECORD); }

SITE void grow_buffer(int i) {
  buffers[i] = realloc(buffers[i], GROWN);
  if (!buffers[i]) abort();
  memset(buffers[i], 0x5a, GROWN);
}

int main(int argc, char** argv) {
  (void)argc;
  size_t capacity = has_flag(argv, "fixed") ? GROWN : INITIAL;
  const int records_first = has_flag(argv, "records_first");
  for (int i = 0; records_first && i < CONNECTIONS; i++) add_record();
  for (int i = 0; i < CONNECTIONS; i++) {
    open_connection(i, capacity);
    if (!records_first) add_record();
  }
  for (int i = 0; i < CONNECTIONS; i++) grow_buffer(i);
  report(argv, (size_t)CONNECTIONS * (GROWN + RECORD));
}
