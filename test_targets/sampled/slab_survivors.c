/* Rare long-lived blocks share a size class with scratch blocks. Culprit: add_session.
 * "wide":  a size whose slabs have several pages, so that one survivor holds them all.
 * "fixed": allocate the sessions first. */
#include "../fragmentation/probe.h"

enum { SCRATCH_PER_SESSION = 63 };

static struct block *sessions, *scratch;

SITE void add_session(size_t size) { push_new(&sessions, size); }
SITE void add_scratch(size_t size) { push_new(&scratch, size); }

int main(int argc, char** argv) {
  (void)argc;
  const int fixed = has_flag(argv, "fixed"), wide = has_flag(argv, "wide");
  const size_t size = wide ? 448 : 64, count = wide ? 3000 : 16384;
  for (size_t i = 0; fixed && i < count; i++) add_session(size);
  for (size_t i = 0; i < count; i++) {
    for (int j = 0; j < SCRATCH_PER_SESSION; j++) add_scratch(size);
    if (!fixed) add_session(size);
  }
  free_oldest_first(&scratch);
  report(argv, count * size);
}
