// Forks that run no atfork handler: the system call, clone and _Fork. One child allocates only after it has forked
// again, and long after its parent has moved on.
#include "probe.h"
#include <sched.h>
#include <sys/syscall.h>

MALLOC_PROBE(probe_parent)
MALLOC_PROBE(probe_child)
FRAME void* probe_inherited(void) { return KEEP(malloc(700)); }

static int child_work(void* inherited) {
  probe_child(10, 90, 1);
  free(inherited);
  _exit(0);
}

int main(void) {
  EXPECT(probe_inherited, 1, 700, 700);
  EXPECT(probe_parent, 5000, 5000 * 70, 70);
  EXPECT(probe_child, 40, 40 * 90, 4 * 90);
  void* inherited = probe_inherited();

#ifdef SYS_fork
  pid_t child = syscall(SYS_fork);
#else
  pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
#endif
  if (child == 0) child_work(inherited);
  wait_for_success(child);

  static _Alignas(16) char stack[64 << 10];
  wait_for_success(clone(child_work, stack + sizeof stack, SIGCHLD, inherited));

  child = _Fork();
  if (child == 0) {
    usleep(30000);
    pid_t grandchild = _Fork();
    if (grandchild != 0) wait_for_success(grandchild);
    child_work(inherited);
  }
  probe_parent(5000, 70, 1);
  wait_for_success(child);
}
