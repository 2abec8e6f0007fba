/* Holds kBlocks blocks. Each line of its input names a step, which it takes and answers with "ready". It aborts if it
 * notices anything of an inspection. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { kBlocks = 20000, kChurners = 4, kSlots = 500, kPage = 4096, kGuardInstall = 102 };

static void* volatile blocks[kBlocks];
static char** arguments;

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  abort();
}

static void start(void* (*function)(void*), uintptr_t argument) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, function, (void*)argument) == 0, "pthread_create");
  pthread_detach(thread);
}

/* It keeps the process from being read in its sleep. */
static void* spin(void* unused) {
  for (;;) sched_yield();
  return unused;
}

static void* sleep_in_call(void* which) {
  static char bytes[1 << 20];
  int pair[2];
  sigset_t none;
  struct epoll_event event;
  const struct timeval hour = {.tv_sec = 3600};
  sigemptyset(&none);
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && write(pair[1], "x", 1) == 1, "socketpair");
  long result = 0;
  const uintptr_t call = (uintptr_t)which;
  if (call == 0) result = read(pair[1], bytes, 1);
  if (call == 1) result = sleep(3600);
  if (call == 2) result = write(pair[1], bytes, sizeof bytes);
  if (call == 3) result = recv(pair[0], bytes, 2, MSG_WAITALL);
  if (call == 4) result = epoll_wait(epoll_create1(0), &event, 1, -1);
  if (call == 5) result = sigwaitinfo(&none, NULL);
  if (call == 6) result = setsockopt(pair[1], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour) + read(pair[1], bytes, 1);
  fprintf(stderr, "call %d returned %ld, errno %d\n", (int)call, result, errno);
  abort();
}

static volatile sig_atomic_t signals_seen;
static void count_signal(int number) { signals_seen += number == SIGUSR1; }

static void* signal_itself(void* unused) {
  signal(SIGUSR1, count_signal);
  for (;;) {
    signals_seen = 0;
    require(raise(SIGUSR1) == 0 && signals_seen == 1, "a signal was lost");
  }
  return unused;
}

static void* stay_in_vfork(void* unused) {
  if (vfork() == 0) {  // NOLINT(*vfork*): the parent is to sleep in it
    pause();           // NOLINT(*Vfork*)
    _exit(0);
  }
  return unused;
}

static sem_t slots_filled, may_churn;

/* It has kSlots blocks, or one less while it replaces one. */
static void* churn(void* seed) {
  void* volatile slots[kSlots];
  unsigned state = (unsigned)(uintptr_t)seed;
  for (int slot = 0; slot < kSlots; ++slot) slots[slot] = malloc(16 + rand_r(&state) % 2000);
  sem_post(&slots_filled);
  while (sem_wait(&may_churn) != 0) continue;
  for (;;) {
    const int slot = rand_r(&state) % kSlots;
    free(slots[slot]);
    slots[slot] = malloc(16 + rand_r(&state) % (slot % 50 == 0 ? 60000 : 2000));
  }
  return NULL;
}

static void* pass_on(void* unused) {
  free(blocks[0]);
  blocks[0] = malloc(100);
  start(pass_on, 0);
  return unused;
}

static void* exec_on_signal(void* unused) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR2);
  while (sigwaitinfo(&wanted, NULL) < 0) continue;
  execv(arguments[0], arguments);
  return unused;
}

static void* serve(void* unused);

static int take_step(const char* step) {
  if (strcmp(step, "spin") == 0) {
    start(spin, 0);
  } else if (strcmp(step, "block") == 0) {
    for (int call = 0; call < 7; ++call) start(sleep_in_call, call);
  } else if (strcmp(step, "signals") == 0) {
    start(signal_itself, 0);
  } else if (strcmp(step, "vfork") == 0) {
    start(stay_in_vfork, 0);
  } else if (strcmp(step, "fill") == 0) {
    for (int thread = 0; thread < kChurners; ++thread) start(churn, thread);
    for (int thread = 0; thread < kChurners; ++thread) sem_wait(&slots_filled);
  } else if (strcmp(step, "churn") == 0) {
    for (int thread = 0; thread < kChurners; ++thread) sem_post(&may_churn);
  } else if (strcmp(step, "relay") == 0) {
    start(pass_on, 0);
  } else if (strcmp(step, "exec") == 0) {
    start(exec_on_signal, 0);
  } else if (strcmp(step, "untouched") == 0) {
    for (int index = 1; index <= 200; ++index) blocks[index] = malloc(index % 10 == 0 ? 4 << 20 : 100000);
  } else if (strcmp(step, "fork") == 0) {
    if (fork() == 0) sleep_in_call((void*)1);
  } else if (strcmp(step, "guard") == 0) {
    /* pagemap shows a guard page (Linux 6.15) as swapped, and reading it fails. */
    return madvise((void*)((uintptr_t)blocks[kBlocks / 2] & -(uintptr_t)kPage), kPage, kGuardInstall);
  } else if (strcmp(step, "undumpable") == 0) {
    prctl(PR_SET_DUMPABLE, 0);
  } else if (strcmp(step, "behead") == 0) {
    start(serve, 0);
    pthread_exit(NULL);
  } else {
    require(strcmp(step, "nothing") == 0, step);
  }
  return 0;
}

static void* serve(void* unused) {
  char step[64];
  for (int result = 0;; result = take_step(step)) {
    printf("ready %d\n", result);
    fflush(stdout);
    if (scanf("%63s", step) != 1) _exit(0);
  }
  return unused;
}

int main(int argc, char** argv) {
  arguments = argc > 0 ? argv : NULL;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  sem_init(&slots_filled, 0, 0);
  sem_init(&may_churn, 0, 0);
  for (int index = 0; index < kBlocks; ++index) blocks[index] = memset(malloc(200), 1, 200);
  serve(NULL);
}
