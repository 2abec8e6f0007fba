/* Survivors pin the heap while the program works, and are freed when it ends. It sets no mark.
 * Culprit: add_record.  "fixed": allocate the records first.  "trim": call malloc_trim(0) after freeing the scratch.
 * "brief", "long": how long it works. */
#include "../fragmentation/probe.h"

enum { ROUNDS = 16384, SCRATCH_PER_ROUND = 8, RECORD = 200 };

static struct block *records, *scratch, *logs;

SITE void add_record(void) { push_new(&records, RECORD); }
SITE void add_scratch(void) { push_new(&scratch, 480); }
SITE void log_goodbye(void) { push_new(&logs, 900); }

int main(int argc, char** argv) {
  (void)argc;
  const int fixed = has_flag(argv, "fixed");
  for (int i = 0; fixed && i < ROUNDS; i++) add_record();
  for (int i = 0; i < ROUNDS; i++) {
    for (int j = 0; j < SCRATCH_PER_ROUND; j++) add_scratch();
    if (!fixed) add_record();
  }
  log_goodbye();
  free_oldest_first(&scratch);
  if (has_flag(argv, "trim")) malloc_trim(0);
  usleep(has_flag(argv, "brief") ? 0 : has_flag(argv, "long") ? 2000000 : 500000);
  print_state("steady", (size_t)ROUNDS * RECORD, "");
  free_all(&records);
  log_goodbye();
  free_all(&logs);
}
