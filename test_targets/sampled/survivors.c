/* Sessions are scattered among scratch blocks of the same size, and pin their pages. Culprit: add_session.
 * "fixed":      allocate the sessions first.
 * "one_site":   add_session makes the scratch blocks too.
 * "table":      a dense table of blocks of that size, four times as many as the sessions, comes first.
 * "bystanders": at the mark, each pinned page also holds a few requests of that size, which are soon freed.
 * "fork":       a child does all this, after its parent has made the table.
 * "wait":       waits for a byte of input before the sessions, after them, and after the requests. */
#include <sys/wait.h>

#include "../fragmentation/probe.h"

enum { SIZE = 136, SESSIONS = 8192, SCRATCH_PER_SESSION = 31, ROWS = 4 * SESSIONS, PARSED_PER_REQUEST = 9 };

static struct block *table, *sessions, *scratch, *requests;

SITE void add_row(void) { push_new(&table, SIZE); }
SITE void add_session(struct block** list) { push_new(list, SIZE); }
SITE void add_scratch(void) { push_new(&scratch, SIZE); }
SITE void add_request(void) { push_new(&requests, SIZE); }

static void wait_for_input(char** argv) {
  char byte = 0;
  if (!has_flag(argv, "wait")) return;
  if (write(STDOUT_FILENO, "waiting\n", 8) != 8 || read(STDIN_FILENO, &byte, 1) != 1) abort();
}

static void open_sessions(int fixed, int one_site) {
  for (int i = 0; fixed && i < SESSIONS; i++) add_session(&sessions);
  for (int i = 0; i < SESSIONS; i++) {
    for (int j = 0; j < SCRATCH_PER_SESSION; j++) one_site ? add_session(&scratch) : add_scratch();
    if (!fixed) add_session(&sessions);
  }
  free_oldest_first(&scratch);
}

static void start_requests(void) {
  usleep(200 * 1000); /* the sessions grow old */
  for (int i = 0; i < SESSIONS * SCRATCH_PER_SESSION / (PARSED_PER_REQUEST + 1); i++) {
    for (int j = 0; j < PARSED_PER_REQUEST; j++) add_scratch();
    add_request();
  }
  free_oldest_first(&scratch);
}

int main(int argc, char** argv) {
  (void)argc;
  for (int i = 0; has_flag(argv, "table") && i < ROWS; i++) add_row();
  if (has_flag(argv, "fork") && fork() != 0) return wait(NULL) < 0;
  wait_for_input(argv);
  open_sessions(has_flag(argv, "fixed"), has_flag(argv, "one_site"));
  wait_for_input(argv);
  if (has_flag(argv, "bystanders")) start_requests();
  wait_for_input(argv);
  if (mprofiler_mark) mprofiler_mark("steady");
  free_oldest_first(&requests);
  malloc_trim(0);
  print_state("trimmed", 0, "");
}
