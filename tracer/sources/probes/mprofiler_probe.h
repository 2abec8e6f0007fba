/* The interface of a probe plugin: a shared library that `mprofiler --probe-plugin FILE[=ARGUMENT]` asks for numbers
 * at every tick and mark. It runs on one thread of a process of its own, neither the target nor the tracer, so it may
 * block or crash. Works as C99 and as C++. Later releases only append to these structures. */
#ifndef MPROFILER_PROBE_H
#define MPROFILER_PROBE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPROFILER_PROBE_VERSION 1

/* Flags of a column. Without any it is a plain number that goes up and down. */
#define MPROFILER_COLUMN_BYTES 1u
#define MPROFILER_COLUMN_NANOSECONDS 2u
#define MPROFILER_COLUMN_TOTAL 4u /* a running total: it is counted from its first value, and plotted as a rate */

/* The values of one tick. Valid only during the call that it is passed to. */
struct mprofiler_sample {
  /* Sets a column, replacing an earlier value of this tick. The name is copied. NaN leaves the column out. */
  void (*set)(struct mprofiler_sample* sample, const char* column, double value, unsigned flags);
  /* NaN if it is not set. */
  double (*get)(const struct mprofiler_sample* sample, const char* column);
};

/* Valid until clean_up returns. */
struct mprofiler_probe_setup {
  const char* argument; /* empty if there is none */
  const int* pids;      /* the processes that were launched or attached to; at least one */
  size_t pid_count;
};

/* Only `measure` is required. A function returns NULL, or a message that says why it failed. */
struct mprofiler_probe {
  unsigned version; /* MPROFILER_PROBE_VERSION */
  /* What it stores in `*state` is passed to the others. After a failure, nothing more is called. */
  const char* (*prepare)(const struct mprofiler_probe_setup* setup, void** state);
  /* After a failure this tick is dropped, and the next one tries again. */
  const char* (*measure)(void* state, struct mprofiler_sample* sample);
  /* Follows each measure that succeeded, to turn what it took into columns or to derive more. */
  const char* (*post_process)(void* state, struct mprofiler_sample* sample);
  void (*clean_up)(void* state);
};

/* The plugin defines this. */
__attribute__((visibility("default"))) const struct mprofiler_probe* mprofiler_get_probe(void);

#ifdef __cplusplus
}
#endif

#endif /* MPROFILER_PROBE_H */
