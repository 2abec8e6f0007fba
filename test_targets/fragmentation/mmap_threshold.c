/* Freeing one big mapped buffer raises glibc's mmap threshold. Later 1 MiB
 * frames then come from the heap, where small headers hold them in place.
 * Culprit: the free in load_config.  "fixed": set the mmap threshold.
 * "headers_first": allocate the headers before the frames. */
#include "probe.h"

enum { FRAMES = 64, HEADER = 2040 };

static struct block *frames, *headers;

SITE void add_frame(void) { push_new(&frames, MIB); }
SITE void add_header(void) { push_new(&headers, HEADER); }

SITE void load_config(void) {
  struct block* text = NULL;
  push_new(&text, 8 * MIB);
  free_all(&text);
}

int main(int argc, char** argv) {
  (void)argc;
  if (has_flag(argv, "fixed")) mallopt(M_MMAP_THRESHOLD, 128 * KIB);
  load_config();
  const int headers_first = has_flag(argv, "headers_first");
  for (int i = 0; headers_first && i < FRAMES; i++) add_header();
  for (int i = 0; i < FRAMES; i++) {
    add_frame();
    if (!headers_first) add_header();
  }
  free_all(&frames);
  report(argv, (size_t)FRAMES * HEADER);
}
