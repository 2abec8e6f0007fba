/* Holds its records until its input ends, and then frees more of them than the recorder's ring can take. */
#include "../fragmentation/probe.h"

enum { RECORDS = 600000, RECORD = 40 };

static struct block* records;

SITE void add_record(void) { push_new(&records, RECORD); }

int main(void) {
  for (int i = 0; i < RECORDS; i++) add_record();
  usleep(300000);
  char byte;
  if (write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0) return 1;
  free_all(&records);
}
