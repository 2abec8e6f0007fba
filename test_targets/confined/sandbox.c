// Confines itself with seccomp, as privilege-separated daemons and browsers do.
//
// Usage: sandbox WAY POLICY CALL[,CALL...] SCENE [COMMAND...]
//   WAY     prctl, syscall, libseccomp, lookup (prctl from the C library's own symbol table), strict, or
//           instruction (the system call without the C library)
//   POLICY  allow: the calls listed, and kill for any other. kill, trap: that for the calls listed.
//           A number: that errno for the calls listed, where 0 means that they do nothing and succeed
//   CALL    a name, or NAME/N for the call with N as its second argument
//   SCENE   one of kScenes, or "run" to run COMMAND under the filter
#include "probe.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

MALLOC_PROBE(probe_free)
MALLOC_PROBE(probe_confined)

enum { kMostCalls = 64 };
static const char* way;
static int calls[kMostCalls], second_arguments[kMostCalls], call_count;
static uint32_t listed_action, other_action;
static char* self;

static bool is(const char* text, const char* other) { return strcmp(text, other) == 0; }

static void read_policy(const char* policy, char* names) {
  listed_action = is(policy, "allow")  ? SECCOMP_RET_ALLOW
                  : is(policy, "kill") ? SECCOMP_RET_KILL_PROCESS
                  : is(policy, "trap") ? SECCOMP_RET_TRAP
                                       : SECCOMP_RET_ERRNO | atoi(policy);
  other_action = is(policy, "allow") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW;
  for (char* name = strtok(names, ","); name != NULL; name = strtok(NULL, ",")) {
    char* argument = strchr(name, '/');
    if (argument != NULL) *argument++ = 0;
    CHECK(call_count < kMostCalls);
    second_arguments[call_count] = argument != NULL ? atoi(argument) : -1;
    CHECK((calls[call_count++] = seccomp_syscall_resolve_name(name)) >= 0);
  }
}

static void confine_with_libseccomp(bool all_threads) {
  scmp_filter_ctx filter = seccomp_init(other_action);
  CHECK(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, all_threads) == 0);
  for (int i = 0; i < call_count; i++) CHECK(seccomp_rule_add(filter, listed_action, calls[i], 0) == 0);
  CHECK(seccomp_load(filter) == 0);
}

static long install(const struct sock_fprog* filter, bool all_threads) {
  if (is(way, "syscall")) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, all_threads ? SECCOMP_FILTER_FLAG_TSYNC : 0, filter);
  }
  CHECK(!all_threads);
  if (is(way, "instruction")) {
    long result = SYS_seccomp;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(filter)
                     : "rcx", "r11", "memory");
    return result;
  }
  if (is(way, "strict")) return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  int (*function)(int, ...) = prctl;
#ifndef STATIC
  if (is(way, "lookup")) function = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
#endif
  return function(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter);
}

static struct sock_fprog make_filter(void) {
  static struct sock_filter code[5 * kMostCalls + 1];
  unsigned short length = 0;
  for (int i = 0; i < call_count; i++) {
    const bool has_argument = second_arguments[i] >= 0;
    code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], 0, has_argument ? 3 : 1);
    if (has_argument) {
      code[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args[1]));
      code[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, second_arguments[i], 0, 1);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, listed_action);
  }
  code[length++] = (struct sock_filter)BPF_STMT(BPF_RET, other_action);
  return (struct sock_fprog){length, code};
}

static void confine(bool all_threads) {
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  const struct sock_fprog filter = make_filter();
  if (is(way, "libseccomp")) {
    confine_with_libseccomp(all_threads);
  } else {
    CHECK(install(&filter, all_threads) == 0);
  }
}

// Every level passes over whole pages of the stack, which the shim must then find readable.
FRAME void descend(int levels) {
  volatile char pages[3 * 4096];
  pages[0] = 0;
  probe_confined(1, 100, 0);
  if (levels > 1) descend(levels - 1);
  CHECK(pages[0] == 0);
}

static void* work(void* unused) {
  descend(10);
  return unused;
}

static void expect_work(int times) { EXPECT(probe_confined, times * 10, times * 1000, 0); }

static void work_in_thread(void) { CHECK(pthread_join(start_thread(work, NULL), NULL) == 0); }

static void work_in_child(bool confines_itself) {
  const pid_t child = fork();
  if (child == 0) {
    if (confines_itself) confine(false);
    work(NULL);
    _exit(0);
  }
  wait_for_success(child);
}

static void deep_stack(void) {
  expect_work(10);
  confine(false);
  descend(100);
  // In strict mode, this is the only way out.
  if (is(way, "strict")) syscall(SYS_exit, 0);
}

// More calls than a ring holds.
static void flood(void) {
  EXPECT(probe_confined, 300000, 300000 * 24, 24);
  confine(false);
  probe_confined(300000, 24, 1);
}

static void new_threads(void) {
  expect_work(20);
  confine(false);
  for (int i = 0; i < 20; i++) work_in_thread();
}

static atomic_int stage;

static void wait_for_stage(int wanted) {
  while (stage < wanted) continue;
}

static void* work_when_confined(void* allocates_before) {
  if (allocates_before != NULL) probe_free(1, 10, 0);
  stage++;
  wait_for_stage(2);
  work(NULL);
  stage++;
  // The end of a thread takes calls of its own.
  wait_for_stage(4);
  return NULL;
}

static void confine_running_thread(bool allocates_before) {
  expect_work(1);
  start_thread(work_when_confined, allocates_before ? &stage : NULL);
  wait_for_stage(1);
  confine(true);
  stage++;
  wait_for_stage(3);
}

static void old_thread(void) { confine_running_thread(true); }
static void idle_thread(void) { confine_running_thread(false); }

static void* start_threads(void* unused) {
  for (int i = 0; i < 50; i++, stage++) work_in_thread();
  return unused;
}

// The filter arrives while other threads are in the middle of anything.
static void busy_threads(void) {
  expect_work(150);
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) threads[i] = start_thread(start_threads, NULL);
  wait_for_stage(30);
  confine(true);
  for (int i = 0; i < 3; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void* confine_and_work(void* unused) {
  confine(false);
  return work(unused);
}

// The first thread stays free.
static void confined_worker(void) {
  expect_work(2);
  CHECK(pthread_join(start_thread(confine_and_work, NULL), NULL) == 0);
  work_in_child(false);
}

static void fork_after(void) {
  expect_work(1);
  confine(false);
  work_in_child(false);
}

static void fork_before(void) {
  expect_work(2);
  work_in_child(true);
  work_in_child(false);
}

// The kernel refuses these, so nothing is forbidden afterwards.
static void refused_filters(void) {
  expect_work(1);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  char* const unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(install((struct sock_fprog*)unreadable, false) == -1 && errno == EFAULT);
  CHECK(install(&(struct sock_fprog){1, (struct sock_filter*)unreadable}, false) == -1 && errno == EFAULT);
  struct sock_fprog without_end = make_filter();
  without_end.filter[without_end.len - 1] = without_end.filter[0];
  CHECK(install(&without_end, false) == -1 && errno == EINVAL);
  work_in_child(false);
}

// A thread in a new program in a child, with an empty environment.
static void spawn(void) {
  expect_work(1);
  confine(false);
  pid_t child;
  CHECK(posix_spawn(&child, self, NULL, NULL, (char*[]){self, "worker", NULL}, (char*[]){NULL}) == 0);
  wait_for_success(child);
}

static void shell(void) {
  char command[4200];
  snprintf(command, sizeof command, "'%s' worker", self);
  expect_work(1);
  confine(false);
  CHECK(system(command) == 0);
}

static void raw_exec(void) {
  expect_work(1);
  confine(false);
  CHECK(syscall(SYS_execve, self, (char*[]){self, "worker", NULL}, environ) == 0);
}

// The sixth argument of syscall() is the only one that travels on the stack.
static void six_arguments(void) {
  expect_work(1);
  confine(false);
  int word = 0;
  CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 1) == 0);
  CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_BITSET, 1, NULL, NULL, 0) == -1 && errno == EINVAL);
  work(NULL);
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*play)(void);
} kScenes[] = {SCENE(deep_stack),  SCENE(flood),           SCENE(new_threads),     SCENE(old_thread),
               SCENE(idle_thread), SCENE(busy_threads),    SCENE(confined_worker), SCENE(fork_after),
               SCENE(fork_before), SCENE(refused_filters), SCENE(spawn),           SCENE(shell),
               SCENE(raw_exec),    SCENE(six_arguments)};

int main(int argc, char** argv) {
  if (argc == 2) {
    CHECK(getenv("MPROFILER_HANDOVER") == NULL);
    work_in_thread();
    return 0;
  }
  CHECK(argc >= 5);
  self = SELF;
  way = argv[1];
  read_policy(argv[2], argv[3]);
  if (is(argv[4], "run")) {
    confine(false);
    CHECK(execvp(argv[5], argv + 5) == 0);
  }
  // malloc makes its first system calls here.
  probe_free(1, 10, 0);
  for (size_t i = 0; i < sizeof kScenes / sizeof kScenes[0]; i++) {
    if (!is(argv[4], kScenes[i].name)) continue;
    kScenes[i].play();
    return 0;
  }
  return 2;
}
