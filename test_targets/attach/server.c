// A process to attach to. `server MODE [THREADS]` waits or works as MODE says, and checks that nothing disturbs it.
// It obeys one-letter commands on its input, and answers each with "done INTERRUPTIONS": how often it has seen EINTR.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "preload/mprofiler.h"
#include "test_targets/known_answers/probe.h"

MALLOC_PROBE(probe_attached)
MALLOC_PROBE(probe_forked)

enum { EARLY_BLOCKS = 1000, EARLY_SIZE = 4000 };
static void* early_blocks[EARLY_BLOCKS];
static int workers, interruptions;
static atomic_int probes_asked, probes_done;

static void answer(const char* word, int number) {
  char line[64];
  const int length = snprintf(line, sizeof line, "%s %d\n", word, number);
  CHECK(write(STDOUT_FILENO, line, length) == length);
}

static int succeeded(long result) {
  CHECK(result >= 0 || errno == EINTR);
  interruptions += result < 0;
  return result >= 0;
}

static int has_input(void) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) == 1;
}

static void churn(void) {
  unsigned char* blocks[16] = {0};
  errno = EDOM;
  for (unsigned step = 0; step < 2000 + 16; step++) {
    const unsigned slot = step % 16;
    CHECK(blocks[slot] == NULL || blocks[slot][0] == slot);
    free(blocks[slot]);
    blocks[slot] = step < 2000 ? KEEP(malloc(1 + step * 97 % 3000)) : NULL;
    if (blocks[slot] != NULL) blocks[slot][0] = slot;
  }
  CHECK(*(volatile int*)&errno == EDOM);
}

static void* work(void* unused) {
  for (int seen = 0;; churn()) {
    for (; seen < probes_asked; seen++, probes_done++) probe_attached(100, 24, 3);
  }
  return unused;
}

// Keeps its state in vector and x87 registers, in the flags, and in the red zone.
typedef double Vector __attribute__((vector_size(32)));
#define CALCULATION(name, attributes)                      \
  __attribute__((noinline)) attributes double name(void) { \
    Vector sums = {1, 2, 3, 4};                            \
    long double extended = HIDE(1);                        \
    volatile double spilled = 0;                           \
    for (int step = 0; step < 500000; step++) {            \
      sums = sums * 0.9999999 + (double)step;              \
      extended += 1 / (extended + 3);                      \
      if (sums[0] < sums[3]) spilled += 1;                 \
    }                                                      \
    return sums[0] + sums[3] + (double)extended + spilled; \
  }
CALCULATION(calculate_plainly, static)
#ifdef __x86_64__
CALCULATION(calculate_with_avx, __attribute__((target("avx"))) static)
static double calculate(void) { return __builtin_cpu_supports("avx") ? calculate_with_avx() : calculate_plainly(); }
#else
static double calculate(void) { return calculate_plainly(); }
#endif

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static void wait_in_handler(int signal) {
  answer("ready", signal);
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  succeeded(poll(&input, 1, -1));
}

// The loader's lock is held meanwhile.
static int raise_signal(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)module, (void)size, (void)unused;
  return raise(SIGUSR1) == 0;
}

static void forbid_sockets(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_socket, 0, 1),
                                BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void await_command(const char* mode) {
  if (strcmp(mode, "malloc") == 0) {
    while (!has_input()) churn();
  } else if (strcmp(mode, "float") == 0) {
    for (const double expected = calculate(); !has_input();) CHECK(calculate() == expected);
  } else if (strcmp(mode, "memset") == 0) {
    static char buffer[8 << 20];
    while (!has_input()) memset(KEEP(buffer), 1, HIDE(sizeof buffer));
  } else if (strcmp(mode, "nanosleep") == 0) {
    for (double start = seconds_now(); !has_input(); start = seconds_now()) {
      if (succeeded(nanosleep(&(struct timespec){0, 20000000}, NULL))) CHECK(seconds_now() - start >= 0.02);
    }
  } else if (strcmp(mode, "epoll_wait") == 0) {
    const int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    while (!succeeded(epoll_wait(epoll, &event, 1, -1))) continue;
    close(epoll);
  }
}

static void obey(char command) {
  if (command == 'p') {
    probes_asked++;
    probe_attached(100, 24, 3);
    while (probes_done < probes_asked * workers) usleep(200);
  } else if (command == 'e') {
    for (int index = 0; index < EARLY_BLOCKS / 2; index++) free(early_blocks[index]);
  } else if (command == 'm') {
    mprofiler_mark("asked");
  } else if (command == 'f') {
    const pid_t child = fork();
    if (child == 0) probe_forked(10, 48, 1), _exit(0);
    wait_for_success(child);
  } else if (command == 'x') {
    CHECK(system("exit 0") == 0);
  } else if (command == 'r') {
    answer("done", interruptions);
    execl(SELF, "again", "read", NULL);
    CHECK(!"exec succeeds");
  } else if (command == 's') {
    forbid_sockets();
#ifndef STATIC
  } else if (command == 'l') {
    void* plugin = dlopen(path_beside_self("libattach_plugin.so"), RTLD_LAZY);
    CHECK(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "probe_plugin"))();
    dlclose(plugin);
#endif
  }
}

static void serve(const char* mode) {
  for (char command = 0;; answer("done", interruptions)) {
    await_command(mode);
    const long length = read(STDIN_FILENO, &command, 1);
    CHECK(length >= 0);
    if (length == 0) return;
    obey(command);
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGTERM));
  }
}

static void serve_in_handler(int signal) {
  answer("ready", signal);
  serve("epoll_wait");
}

static void* serve_after_first_thread(void* first) {
  CHECK(pthread_join((pthread_t)first, NULL) == 0);
  answer("ready", getpid());
  serve("read");
  exit(0);
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  for (int index = 0; index < EARLY_BLOCKS; index++) early_blocks[index] = memset(malloc(EARLY_SIZE), 1, EARLY_SIZE);
  for (; argc > 2 && workers < atoi(argv[2]); workers++) start_thread(work, NULL);
  // Lets the tests attach where Yama allows it only to ancestors.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  if (strcmp(argv[1], "handler") == 0) {
    signal(SIGUSR1, wait_in_handler);
    dl_iterate_phdr(raise_signal, NULL);
  } else if (strcmp(argv[1], "handler_in_stdio") == 0) {
    signal(SIGPIPE, wait_in_handler);
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dprintf(ends[1], "lost") < 0);
  } else if (strcmp(argv[1], "no_first_thread") == 0) {
    start_thread(serve_after_first_thread, (void*)pthread_self());
    pthread_exit(NULL);
  } else if (strcmp(argv[1], "lasting_handler") == 0) {
    signal(SIGUSR1, serve_in_handler);
    CHECK(raise(SIGUSR1) == 0);
    return 0;
  } else {
    answer("ready", getpid());
  }
  serve(argv[1]);
  return 0;
}
