// Starts children with an empty environment through pidfd_spawn and pidfd_spawnp, bound and looked up.
#include "probe.h"

#include <dlfcn.h>
#include <spawn.h>

MALLOC_PROBE(probe_child)

extern __typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "child") == 0) {
    CHECK(environ[0] == NULL);
    probe_child(1000, 100, 1);
    return 0;
  }
  __typeof__(&posix_spawn) const ways[] = {pidfd_spawn, pidfd_spawnp, dlsym(RTLD_DEFAULT, "pidfd_spawnp")};
  EXPECT(probe_child, 3 * 1000, 3 * 1000 * 100, 3 * 100);
  char* self = SELF;
  for (int way = 0; way < 3; way++) {
    int file;
    siginfo_t end;
    CHECK(ways[way](&file, self, NULL, NULL, (char*[]){self, "child", NULL}, (char*[]){NULL}) == 0);
    CHECK(waitid(P_PIDFD, file, &end, WEXITED) == 0 && end.si_code == CLD_EXITED && end.si_status == 0);
  }
}
