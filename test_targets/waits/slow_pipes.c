// A child, `producer`, writes slowly to pipes. `reader` reads one of them. `epoller` watches two and a quiet one, and
// waits longer for the slow than for the fast.
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "watcher.h"

enum { kRounds = 3 };
static int plain[2], slow[2], fast[2], quiet[2];
static struct { _Atomic pid_t reader, epoller; } * ready;  // shared with the producer

static void take(int file) {
  char byte;
  require(read(file, &byte, 1) == 1, "read");
}

static void give_after(unsigned milliseconds, pid_t waiter, int file) {
  keep_waiting(waiter, milliseconds);
  require(write(file, "x", 1) == 1, "write");
}

static void open_pipe(const char* name, int ends[2]) {
  struct stat status;
  require(pipe(ends) == 0 && fstat(ends[0], &status) == 0, "pipe");
  report(name, status.st_ino);
}

static void* read_plain(void* unused) {
  name_thread("reader");
  await_watcher();
  ready->reader = gettid();
  TIMED("reader", for (int round = 0; round < kRounds; ++round) take(plain[0]));
  return unused;
}

static void* watch(void* unused) {
  name_thread("epoller");
  const int epoll = epoll_create1(0), files[] = {slow[0], fast[0], quiet[0]};
  for (int index = 0; index < 3; ++index) {
    epoll_ctl(epoll, EPOLL_CTL_ADD, files[index], &(struct epoll_event){EPOLLIN, {.fd = files[index]}});
  }
  await_watcher();
  ready->epoller = gettid();
  int64_t waited[2] = {0, 0};
  for (int round = 0; round < 2 * kRounds; ++round) {
    struct epoll_event event;
    const int64_t started = time_asleep();
    require(epoll_wait(epoll, &event, 1, -1) == 1, "epoll_wait");
    waited[event.data.fd == fast[0]] += time_asleep() - started;
    take(event.data.fd);
  }
  report("slow", waited[0]);
  report("fast", waited[1]);
  return unused;
}

int main(void) {
  open_pipe("plain_inode", plain);
  open_pipe("slow_inode", slow);
  open_pipe("fast_inode", fast);
  open_pipe("quiet_inode", quiet);
  ready = mmap(NULL, sizeof *ready, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (fork() == 0) {
    name_thread("producer");
    while (ready->reader == 0 || ready->epoller == 0) sleep_ms(1);
    for (int round = 0; round < kRounds; ++round) {
      give_after(120, ready->epoller, slow[1]);
      give_after(30, ready->epoller, fast[1]);
      give_after(0, ready->reader, plain[1]);
    }
    return 0;
  }
  const pthread_t reader = start_thread(read_plain, NULL), epoller = start_thread(watch, NULL);
  pthread_join(reader, NULL);
  pthread_join(epoller, NULL);
  wait(NULL);
}
