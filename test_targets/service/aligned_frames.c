/* posix_memalign asks for the size plus the alignment, so on glibc 2.36 the hole of a freed frame never fits the next.
 * Culprit: new_frame. The fix takes frames from malloc, with room to align them. */
#include "../fragmentation/probe.h"

enum { FRAMES = 100, FRAME_SIZE = 4 << 20, ALIGNMENT = 64, NOTE_SIZE = 32 };

static struct block* notes;

SITE void* new_frame(int fixed) {
  void* frame = fixed ? malloc(FRAME_SIZE + ALIGNMENT) : NULL;
  if (!frame && posix_memalign(&frame, ALIGNMENT, FRAME_SIZE) != 0) abort();
  return memset(frame, 1, FRAME_SIZE);
}

SITE void add_note(void) { push_new(&notes, NOTE_SIZE); }

int main(int argc, char** argv) {
  (void)argc;
  for (int i = 0; i < FRAMES; i++) {
    void* frame = new_frame(has_flag(argv, "fixed"));
    add_note();
    free(frame);
  }
  report(argv, (size_t)FRAMES * NOTE_SIZE);
}
