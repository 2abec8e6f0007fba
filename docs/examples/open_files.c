/* A probe plugin that counts the target's open descriptors, and how many of them are sockets.
 *
 *   cc -shared -fPIC -I PREFIX/include open_files.c -o open_files.so
 *   mprofiler --probe-plugin ./open_files.so ./server
 */
#include <dirent.h>
#include <mprofiler_probe.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char* prepare(const struct mprofiler_probe_setup* setup, void** state) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd", setup->pids[0]);
  *state = opendir(path);
  return *state ? NULL : "cannot list the target's descriptors";
}

static const char* measure(void* state, struct mprofiler_sample* sample) {
  DIR* folder = state;
  int all = 0, sockets = 0;
  rewinddir(folder);
  for (const struct dirent* entry; (entry = readdir(folder));) {
    char target[8] = {0};
    if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0) continue;
    all += 1;
    sockets += strcmp(target, "socket:") == 0;
  }
  sample->set(sample, "all", all, 0);
  sample->set(sample, "sockets", sockets, 0);
  return NULL;
}

static const char* post_process(void* state, struct mprofiler_sample* sample) {
  (void)state;
  sample->set(sample, "others", sample->get(sample, "all") - sample->get(sample, "sockets"), 0);
  return NULL;
}

static void clean_up(void* state) { closedir(state); }

const struct mprofiler_probe* mprofiler_get_probe(void) {
  static const struct mprofiler_probe probe = {MPROFILER_PROBE_VERSION, prepare, measure, post_process, clean_up};
  return &probe;
}
