/* Each read takes a block with its own mapping and shrinks it, which keeps a whole page. Culprit: read_message. */
#include "../fragmentation/probe.h"

enum { MESSAGES = 16000, MESSAGE_SIZE = 100 };

static struct block* queue;

SITE void read_message(size_t room) {
  struct block* message = memset(malloc(room), 1, MESSAGE_SIZE);
  if (room > MESSAGE_SIZE) message = realloc(message, MESSAGE_SIZE);
  if (!message) abort();
  message->next = queue;
  queue = message;
}

int main(int argc, char** argv) {
  (void)argc;
  for (int i = 0; i < MESSAGES; i++) read_message(has_flag(argv, "fixed") ? MESSAGE_SIZE : 256 * KIB);
  report(argv, (size_t)MESSAGES * MESSAGE_SIZE);
}
