/* Forked workers write a counter in each of the parent's blocks, and so copy its heap. Culprit: load_sample. */
#include <sys/wait.h>

#include "../fragmentation/probe.h"

enum { SAMPLES = 196608, SAMPLE_SIZE = 248, WORKERS = 3 };

static struct block* samples;

SITE void load_sample(void) { push_new(&samples, SAMPLE_SIZE); }

static void work(int writes) {
  for (struct block* sample = samples; sample; sample = sample->next) {
    volatile long* uses = (long*)(sample + 1);
    const long before = *uses;
    if (writes) *uses = before + 1;
  }
}

int main(int argc, char** argv) {
  (void)argc;
  int done[2], quit[2];
  char byte = 0;
  if (pipe(done) != 0 || pipe(quit) != 0) abort();
  for (int i = 0; i < SAMPLES; i++) load_sample();
  for (int i = 0; i < WORKERS; i++) {
    if (fork() == 0) {
      close(quit[1]);
      work(!has_flag(argv, "fixed"));
      _exit(write(done[1], &byte, 1) != 1 || read(quit[0], &byte, 1) != 0);
    }
    if (read(done[0], &byte, 1) != 1) abort();
  }
  report(argv, (size_t)SAMPLES * SAMPLE_SIZE);
  close(quit[1]);
  while (wait(NULL) > 0) continue;
}
