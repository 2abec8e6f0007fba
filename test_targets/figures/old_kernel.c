/* Usage: old_kernel host|container COMMAND...
 * Runs COMMAND without PAGEMAP_SCAN, as before Linux 6.7. A container also forbids move_pages. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const unsigned kPagemapScan = 0xc0606610;

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const unsigned on_move_pages = strcmp(argv[1], "container") == 0 ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW;
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_move_pages, 0, 1),
      BPF_STMT(BPF_RET, on_move_pages),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ioctl, 0, 3),
      BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JEQ, kPagemapScan, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOTTY),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    return 99;
  execvp(argv[2], argv + 2);
  return 127;
}
