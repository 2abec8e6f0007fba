// `busy_service WORD...` holds 20 MB in blocks, and then does what the words say, in their order.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "preload/mprofiler.h"
#include "test_targets/known_answers/probe.h"

enum { RECORDS = 2000, RECORD = 10008, MANY = 1000, NOBODY = 65534 };
static atomic_int rounds;

__attribute__((noinline)) static void add_records(void) {
  for (int index = 0; index < RECORDS; index++) memset(KEEP(malloc(RECORD)), 1, RECORD);
}

static void* churn(void* unused) {
  for (void* blocks[16] = {0};; rounds++) {
    free(blocks[rounds % 16]);
    blocks[rounds % 16] = KEEP(malloc(1 + rounds * 97U % 3000));
    // It never sleeps, and is mostly outside the allocator, as real work is.
    for (volatile int step = 0; step < 2000; step++) continue;
  }
  return unused;
}

static void start_busy_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
  while (rounds < 100) sched_yield();
}

static void forbid_resuming(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_restart_syscall, 0, 1),
                                BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

// The rest of the words are for a child.
static void go_on_in_child(int is_traced) {
  const pid_t child = fork();
  if (child == 0) {
    CHECK(!is_traced || ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    return;
  }
  wait_for_success(child);
  exit(0);
}

static void obey(const char* word) {
  char letter;
  struct epoll_event event;
  if (strcmp(word, "busy") == 0) start_busy_thread();
  if (strcmp(word, "grow") == 0) add_records();
  if (strcmp(word, "mark") == 0) mprofiler_mark("steady");
  for (int index = 0; strcmp(word, "marks") == 0 && index < MANY; index++) mprofiler_mark("again");
  if (strcmp(word, "seccomp") == 0) forbid_resuming();
  if (strcmp(word, "undumpable") == 0) CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  if (strcmp(word, "nobody") == 0) CHECK(setuid(NOBODY) == 0);
  if (strcmp(word, "child") == 0 || strcmp(word, "traced") == 0) go_on_in_child(word[0] == 't');
  if (strcmp(word, "timer") == 0) CHECK(epoll_wait(epoll_create1(0), &event, 1, 1000) == 0);
  if (strcmp(word, "wait") == 0) CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &letter, 1) >= 0);
}

int main(int argc, char** argv) {
  add_records();
  for (int index = 1; index < argc; index++) obey(argv[index]);
}
