/* A thread frees 43 MiB of small blocks, and then fills a large one. Up to glibc 2.42 the small ones stay in fast bins
 * until the large one takes their place. From 2.43 on there are no fast bins, so the arena shrinks. */
#include <pthread.h>

#include "../fragmentation/probe.h"

enum { NODES = 400000, NODE = 104 };

static struct block *nodes, *tables;

SITE void add_node(void) { push_new(&nodes, NODE); }
SITE void add_table(void) { push_new(&tables, 40 * MIB); }

static void* work(void* argv) {
  free(malloc(1)); /* The thread's cache lies below the nodes. */
  for (int i = 0; i < NODES; i++) add_node();
  if (mprofiler_mark) mprofiler_mark("full");
  free_oldest_first(&nodes);
  print_state("freed", 0, "");
  add_table();
  report(argv, 40 * MIB);
  return NULL;
}

int main(int argc, char** argv) {
  (void)argc;
  pthread_t thread;
  return pthread_create(&thread, NULL, work, argv) != 0 || pthread_join(thread, NULL) != 0;
}
